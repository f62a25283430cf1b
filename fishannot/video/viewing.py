"""Frames for a viewer: any one on request, and those that will be wanted next while there is time."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2

from fishannot.model import Array
from fishannot.video.base import Picture, Size, Video
from fishannot.video.display import Look, thumbnail

AHEAD = 40
"""How many of the frames to come are worth naming."""
_CACHE_BYTES = 300_000_000
_SEEK_COSTS_FRAMES, _FORWARD_LEAD, _MAX_THUMBNAILS = 8, 3, 64


class Wish(NamedTuple):
    video_frame: int
    ahead: Sequence[int] = ()
    """The video frames that are likely to be wanted after it, in that order."""
    look: Look = Look()
    room: Size | None = None
    """A larger picture is scaled down to fit."""


class Still(NamedTuple):
    pixels: Array
    """BGRA."""
    source_size: Size


class FrameSource:
    """For one thread."""

    def __init__(self, video: Video) -> None:
        self._video, self._reader = video, video.reader()
        self._capacity = max(4, min(500, _CACHE_BYTES // (3 * video.size[0] * video.size[1])))
        self._cache: OrderedDict[int, Picture | None] = OrderedDict()
        self._thumbnails: OrderedDict[int, Array | None] = OrderedDict()
        self._next_still: tuple[Wish, Still | None] | None = None
        self._pictures: Iterator[Picture] = iter(())
        self._next_index = -1

    def close(self) -> None:
        self._pictures = iter(())
        self._cache.clear()
        self._reader.close()

    def still(self, wish: Wish) -> Still | None:
        """None if the frame cannot be decoded."""
        if self._next_still and self._next_still[0] == wish._replace(ahead=()):
            return self._next_still[1]
        while lacking := self._lacking(wish, [wish.video_frame]):
            self._decode_towards(min(lacking), wish, urgent=True)
        return self._render(wish)

    def prepare(self, wish: Wish) -> bool:
        """Do one short piece of work for the frames ahead. False once there is none left."""
        ahead = self._ahead(wish)
        if ahead and not self._lacking(wish, ahead[:1]):
            following = wish._replace(video_frame=ahead[0], ahead=())
            if not self._next_still or self._next_still[0] != following:
                self._next_still = following, self._render(following)
                return True
        # Going backwards, each stretch is decoded from its keyframe, so it pays to take many frames at a time.
        lead = _FORWARD_LEAD if ahead and ahead[0] > wish.video_frame else len(ahead) // 2
        if lacking := self._lacking(wish, ahead[:lead]):
            self._decode_towards(min(lacking), wish, urgent=False)
        return bool(lacking)

    def _ahead(self, wish: Wish) -> Sequence[int]:
        return wish.ahead[: min(AHEAD, self._capacity * 2 // 3)]

    def _references(self, wish: Wish, indices: Sequence[int]) -> set[int]:
        return {each for index in indices for each in wish.look.references(self._video, index)}

    def _lacking(self, wish: Wish, indices: Sequence[int]) -> list[int]:
        for index in (references := self._references(wish, indices)) & self._cache.keys():
            self._keep_thumbnail(index, self._cache[index])
        return [*(index for index in indices if index not in self._cache), *(references - self._thumbnails.keys())]

    def _keep_thumbnail(self, index: int, picture: Picture | None) -> None:
        if index not in self._thumbnails:
            self._thumbnails[index] = thumbnail(picture) if picture else None

    def _decode_towards(self, target: int, wish: Wish, urgent: bool) -> None:
        """One more picture. Unless it is `urgent`, the way from the keyframe is taken a picture at a time."""
        video, wanted = self._video, {wish.video_frame, *self._ahead(wish)}
        references = self._references(wish, [wish.video_frame, *self._ahead(wish)[: AHEAD // 2]])
        key = video.key_frame_before(target)
        if not max(0, key - _SEEK_COSTS_FRAMES * (not video.image_names)) <= self._next_index <= target:
            on_the_way = (index for index in wanted - self._cache.keys() if key <= index < target)
            self._next_index = min(on_the_way, default=target) if urgent else key
            self._pictures = self._reader.pictures(range(self._next_index, video.frame_count))
        picture = next(self._pictures, None)
        passed = range(self._next_index, (picture.index if picture else target) + 1)
        self._next_index = passed.stop if picture else -1
        for index in (index for index in wanted | references if index in passed):
            found = picture if picture and picture.index == index else None
            if index in wanted:
                self._cache[index] = found
            if index in references:
                self._keep_thumbnail(index, found)
        for index in [each for each in self._cache if each not in wanted][: max(0, len(self._cache) - self._capacity)]:
            del self._cache[index]
        if len(self._thumbnails) > _MAX_THUMBNAILS:
            self._thumbnails = OrderedDict((k, each) for k, each in self._thumbnails.items() if k in references)

    def _render(self, wish: Wish) -> Still | None:
        self._cache.move_to_end(wish.video_frame)
        if (picture := self._cache[wish.video_frame]) is None:
            return None
        (width, height), room = picture.size, wish.room or picture.size
        scale = min(1, room[0] / width, room[1] / height)
        references = (self._thumbnails[index] for index in self._references(wish, [wish.video_frame]))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        pixels = wish.look.shown(picture, size, [each for each in references if each is not None])
        return Still(cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA), picture.size)
