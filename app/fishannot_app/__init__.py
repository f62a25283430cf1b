"""The window. It shows and asks; everything it does is a call to the fishannot library."""

# This must precede Qt, which loads the system's libexpat through fontconfig. A Python that was built against a newer
# libexpat could then no longer import its XML parser.
import pyexpat  # noqa: F401
