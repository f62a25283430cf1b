"""Keeps the failure of one TLS connection from closing the other connections of its thread.

CPython leaves system errors in OpenSSL's per-thread error queue, so the next read of a healthy non-blocking socket
raises them again: https://github.com/python/cpython/issues/148594. Dask serves all connections from one thread.
"""

import ssl
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, override


class _IsolatedSocket(ssl.SSLSocket):
    @override
    def do_handshake(self, *arguments: Any, **options: Any) -> None:
        with self._clear_queue_on_error():
            super().do_handshake(*arguments, **options)

    @override
    def read(self, *arguments: Any, **options: Any) -> bytes:
        with self._clear_queue_on_error():
            return super().read(*arguments, **options)

    @override
    def send(self, *arguments: Any, **options: Any) -> int:
        with self._clear_queue_on_error():
            return super().send(*arguments, **options)

    @contextmanager
    def _clear_queue_on_error(self) -> Generator[None]:
        try:
            yield
        except ssl.SSLError:  # CPython clears the queue for these
            raise
        except OSError:
            # ssl does not expose ERR_clear_error(), but calls it when it creates an SSLObject.
            self.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=self.server_side)
            raise


def isolate_tls_errors() -> None:
    """Apply the workaround to every TLS socket that this process creates from now on."""
    ssl.SSLContext.sslsocket_class = _IsolatedSocket


def dask_setup(server: object) -> None:
    """Entry point for Dask's `--preload fishannot.jobs.tls`."""
    isolate_tls_errors()
