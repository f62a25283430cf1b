import cv2
import numpy as np
import pytest

from fishannot import ReleaseSettings, count, open_video, release
from fishannot.cli import main
from tests.helpers import write_images, write_numbered

GRADIENT = np.linspace(0, 1, 64 * 32).reshape(32, 64)


def write_gradients(directory, name_suffix, scales, dtype, channel_count=3):
    directory.mkdir()
    for index, scale in enumerate(scales):
        pixels = np.dstack([GRADIENT * scale] * channel_count).astype(dtype)
        assert cv2.imwrite(str(directory / f"{index}{name_suffix}"), pixels)
    return open_video(directory)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "full_scale", "dtype"),
    [
        *((".tif", 2**depth - 1, np.uint16) for depth in (8, 10, 12, 14, 16)),
        (".png", 4095, np.uint16),
        (".png", 255, np.uint8),
        (".tif", 1, np.float32),
        (".tif", 4095, np.float32),
    ],
)
def test_stills_are_scaled_to_their_range(tmp_path, suffix, full_scale, dtype, channel_count):
    pixels = write_gradients(tmp_path / "stills", suffix, [full_scale], dtype, channel_count).read(0)
    assert (pixels.shape, pixels.dtype) == ((32, 64, 3), np.uint8)
    assert np.abs(pixels - 255 * GRADIENT[..., None]).max() <= 1


def test_a_dark_still_stays_darker_than_its_neighbours(tmp_path):
    video = write_gradients(tmp_path / "stills", ".tif", [800, 4095, 800], np.uint16)
    assert [video.read(index).max() for index in range(3)] == [50, 255, 50]


def test_stills_beside_a_video_are_a_sequence_with_labels_of_their_own(tmp_path):
    card = write_images(tmp_path / "card", ["G001.png", "G002.png"])
    write_numbered(card / "reef.mp4", 12)
    (card / "reef.csv").write_text("# metadata,fps: 5\n0,,0,10,10,50,50,1,-1,cod,1\n")
    assert main(["annotate", str(card), "--model", "motion", "--out", str(tmp_path / "out")]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["card.csv", "reef.csv"]

    settings = ReleaseSettings(licence="CC0 1.0")
    report = release(card, tmp_path / "videos", settings)
    assert report.boxes == 1 and any("without labels left out: card" in warning for warning in report.warnings)
    (card / "card.csv").write_text("0,G002.png,1,10,10,50,50,1,-1,ling,1\n")
    assert release(card, tmp_path / "both", settings).boxes == 2
    assert len(count(card, tmp_path / "counts").deployments) == 2
