import shutil
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from fishannot import Annotations, FishannotError, ReleaseSettings, open_video, release, write_annotations
from fishannot.model import Status
from tests.helpers import numbered_picture, swimmer, write_numbered
from tests.video.h264_fields import make_unit, write_field_coded
from tests.video.tagging import write_fish_video

PLACE = "-19.2590+146.8169/"
SECRET = b"secret reef 19.259S 146.817E"
AVCHD_BLOCK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + SECRET
USER_DATA_MESSAGE = bytes([5, len(AVCHD_BLOCK)]) + AVCHD_BLOCK


def released(path, out, media="copy"):
    write_annotations(path.with_suffix(".csv"), Annotations([swimmer(1, range(1), status=Status.EDITED)], 5))
    report = release(path, out, ReleaseSettings(licence="CC0 1.0", media=media))
    return out / "Train" / path.name, report.warnings


def same_pictures(*paths):
    videos = [open_video(path) for path in paths]
    with closing(videos[0].reader()) as one, closing(videos[1].reader()) as other:
        pairs = zip(*(x.pictures(range(videos[0].frame_count)) for x in (one, other)), strict=True)
        return np.array_equal(*(x.times_s for x in videos)) and all((a.pixels() == b.pixels()).all() for a, b in pairs)


def tagged(source, path):
    with av.open(str(source)) as given, av.open(str(path), "w") as output:
        output.metadata["location"] = PLACE
        stream = output.add_stream_from_template(given.streams.video[0])
        for packet in (packet for packet in given.demux() if packet.size):
            packet.stream = stream
            output.mux(packet)
    return path


@pytest.mark.parametrize("name", ["dive.MP4", "dive.mov", "dive.mkv"])
def test_a_videos_location_stays_out_of_a_release_unless_it_is_asked_for(tmp_path, name):
    ticks = [k + k // 10 for k in range(40)]
    video = tagged(write_numbered(tmp_path / "plain.mp4", 40, ticks=ticks, turn=90), tmp_path / name)
    copy, _ = released(video, tmp_path / "out")
    with av.open(str(video)) as before, av.open(str(copy)) as after:
        assert "location" in str(before.metadata).lower() and "location" not in str(after.metadata).lower()
    assert same_pictures(video, copy)
    assert released(video, tmp_path / "again")[0].read_bytes() == copy.read_bytes()
    assert released(video, tmp_path / "exact", "exact")[0].read_bytes() == video.read_bytes()


def rewrite_packets(source, path, edit_packet, edit_extradata=bytes):
    with av.open(str(source)) as container, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(container.streams.video[0], opaque=True)
        if extradata := stream.codec_context.extradata:
            stream.codec_context.extradata = edit_extradata(extradata)
        for packet in container.demux(video=0):
            if packet.size:
                edited = av.Packet(edit_packet(bytes(packet)))
                for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                    setattr(edited, name, getattr(packet, name))
                edited.stream = stream
                output.mux(edited)
    return path


def prefix_length(unit, length_size=4):
    return len(unit).to_bytes(length_size) + unit


def make_jpeg_segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def assert_clean_release(path, tmp_path, media="copy"):
    copy, _ = released(path, tmp_path / "out", media)
    assert any(SECRET in file.read_bytes() for file in (path.iterdir() if path.is_dir() else [path]))
    assert [file.name for file in (tmp_path / "out").rglob("*.*") if SECRET in file.read_bytes()] == []
    assert same_pictures(path, copy)


H264_SEI = b"\x06" + USER_DATA_MESSAGE + b"\x80"
HEVC_SEI = b"\x4e\x01" + USER_DATA_MESSAGE + b"\x80"
IN_STREAM_METADATA = {
    "sei.mp4": ({}, lambda data: prefix_length(H264_SEI) + data),
    "unspecified-unit.mkv": ({}, lambda data: data + prefix_length(b"\x1e" + SECRET)),
    "sei.ts": ({}, lambda data: data[:6] + b"\0\0\1" + H264_SEI + data[6:]),
    "sei.avi": ({}, lambda data: b"\0\0\1" + H264_SEI + data),
    "sei.h264": ({}, lambda data: b"\0\0\1" + H264_SEI + data),
    "hevc.mov": ({"codec": "libx265"}, lambda data: prefix_length(HEVC_SEI) + data),
    "user-data.mpg": (
        {"codec": "mpeg2video"},
        lambda data: data.replace(b"\0\0\1\1", b"\0\0\1\xb2" + SECRET + b"\0\0\1\1"),
    ),
    "user-data.avi": ({"codec": "mpeg4"}, lambda data: b"\0\0\1\xb2" + SECRET + data),
    "exif.avi": (
        {"codec": "mjpeg", "pixels": "yuvj420p"},
        lambda data: data[:2] + make_jpeg_segment(0xE5, SECRET) + data[2:] + SECRET,
    ),
    "metadata-obu.mkv": (
        {"codec": "libsvtav1"},
        lambda data: bytes([0x2A, len(SECRET) + 2, 6]) + SECRET + b"\x80" + data,
    ),
}


@pytest.mark.parametrize("name", IN_STREAM_METADATA)
def test_in_stream_metadata_stays_out_of_a_release(tmp_path, name):
    options, edit_packet = IN_STREAM_METADATA[name]
    plain = write_numbered((tmp_path / name).with_stem("plain"), 30, **options)
    assert_clean_release(rewrite_packets(plain, tmp_path / name, edit_packet), tmp_path)


def test_metadata_among_the_parameter_sets_stays_out_of_a_release(tmp_path):
    def add_sei_array(record):
        return record[:22] + bytes([record[22] + 1]) + record[23:] + b"\x27\0\1" + prefix_length(HEVC_SEI, 2)

    plain = write_numbered(tmp_path / "plain.mp4", 10, codec="libx265")
    assert_clean_release(rewrite_packets(plain, tmp_path / "dive.mp4", bytes, add_sei_array), tmp_path)


@pytest.mark.parametrize("stamp_fields", [False, True])
def test_the_position_block_of_avchd_stays_out_of_a_release(tmp_path, stamp_fields):
    sei = make_unit(6, USER_DATA_MESSAGE + b"\x80")
    assert_clean_release(write_field_coded(tmp_path / "00001.MTS", 26, stamp_fields, extra_units=sei), tmp_path)


def test_the_auxiliary_data_of_dv_stays_out_of_a_release(tmp_path):
    with av.open(str(tmp_path / "plain.avi"), "w") as output:
        stream = output.add_stream("dvvideo", 25, width=720, height=576)
        for index in range(5):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_picture(index), "bgr24")))
    subcode_offset = 80 + 10

    def add_subcode(data):
        return data[:subcode_offset] + SECRET + data[subcode_offset + len(SECRET) :]

    assert_clean_release(rewrite_packets(tmp_path / "plain.avi", tmp_path / "tape.avi", add_subcode), tmp_path)


def test_an_unknown_container_box_stays_out_of_a_release(tmp_path):
    path = write_fish_video(tmp_path / "dive.mp4", pixel_aspect=Fraction(4, 3), hflip=True)
    path.write_bytes(path.read_bytes() + (24 + len(SECRET)).to_bytes(4) + b"uuid" + bytes(16) + SECRET)
    assert_clean_release(path, tmp_path)


def test_a_codecs_variant_survives_a_release(tmp_path):
    path = write_numbered(tmp_path / "dive.mov", 5, codec="prores", pixels="yuv444p10le")
    assert same_pictures(path, released(path, tmp_path / "out")[0])


def test_a_codec_with_unknown_metadata_is_refused(tmp_path):
    path = write_numbered(tmp_path / "dive.mov", 5, codec="png", pixels="rgb24")
    with pytest.raises(FishannotError, match=r"dive\.mov: is png video.*extract its frames"):
        released(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("media", ["copy", "frames"])
@pytest.mark.parametrize("progressive", [False, True])
def test_every_jpeg_segment_and_trailer_stays_out_of_a_release(tmp_path, media, progressive):
    (directory := tmp_path / "stills").mkdir()
    path = directory / "a.jpg"
    Image.fromarray(numbered_picture(5)).save(path, progressive=progressive, comment=SECRET, icc_profile=SECRET)
    data = path.read_bytes()
    segments = b"".join(make_jpeg_segment(marker, SECRET) for marker in range(0xE0, 0xF0))
    path.write_bytes(data[:2] + segments + data[2:] + SECRET + data)
    assert_clean_release(directory, tmp_path, media)


def test_text_in_lossless_stills_stays_out_of_a_release(tmp_path):
    (directory := tmp_path / "stills").mkdir()
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", SECRET.decode())
    Image.fromarray(numbered_picture(5)).save(directory / "a.png", pnginfo=text)
    Image.fromarray(numbered_picture(6)).save(directory / "b.jpg", "png", pnginfo=text)
    Image.fromarray(numbered_picture(7)[..., 0].astype(np.uint16) * 16).save(directory / "c.tif", description=SECRET)
    (directory / "d.pgm").write_bytes(b"P5\n# " + SECRET + b"\n192 96\n255\n" + numbered_picture(8)[..., 0].tobytes())
    assert_clean_release(directory, tmp_path)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
def test_an_images_location_stays_out_of_a_release(tmp_path, ending):
    (folder := tmp_path / "stills").mkdir()
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 3
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: b"secret reef"}
    Image.fromarray(numbered_picture(5)).save(folder / f"a.{ending}", exif=tags, xmp=b"<GPS>secret reef</GPS>")
    copy, _ = released(folder, tmp_path / "out")
    assert b"secret" in (folder / f"a.{ending}").read_bytes() and b"secret" not in (copy / f"a.{ending}").read_bytes()
    assert same_pictures(folder, copy)


@pytest.mark.parametrize(("media", "is_kept"), [("copy", False), ("frames", False), ("exact", True)])
def test_position_attributes_stay_out_of_a_release(tmp_path, media, is_kept):
    video = write_numbered(tmp_path / "dive.mp4", 10)
    cells = "(atr) decimalLatitude -19.259,(atr) lateral_line faint,(trk-atr) GPS_lon 146.817"
    video.with_suffix(".csv").write_text(f"# metadata,fps: 5\n0,,0,10,10,50,50,1,-1,cod,1,{cells}\n")
    release(video, tmp_path / "out", ReleaseSettings(licence="CC0 1.0", media=media))
    content = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    assert (b"19.259" in content, b"146.817" in content, b"faint" in content) == (is_kept, is_kept, True)


def test_a_real_gopro_file_loses_its_track_and_keeps_its_pictures(shared, tmp_path):
    video = tmp_path / "gopro.mp4"
    shutil.copyfile(shared / "footage" / "unlabelled" / "gopro-data-streams.mp4", video)
    copy, _ = released(video, tmp_path / "out")
    for sign in (b"GPS5", b"+33.1268"):
        assert sign in video.read_bytes() and sign not in copy.read_bytes()
    assert same_pictures(video, copy)
