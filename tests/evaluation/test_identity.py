from fishannot.evaluation.identity import identity_score
from fishannot.model import BoxTable, Track
from tests.helpers import swimmer


def test_a_swap_half_way_is_two_switches_and_half_the_idf1():
    top, bottom = swimmer(0, range(10)), swimmer(1, range(10), y=50)
    swapped = Track(7, top.detections[:5] + bottom.detections[5:]), Track(8, bottom.detections[:5] + top.detections[5:])
    truth = BoxTable.of([top, bottom])
    scores = [identity_score(truth, BoxTable.of(found)) for found in ([top, bottom], swapped, [top], [])]
    assert [(round(score.idf1), score.switches) for score in scores] == [(100, 0), (50, 2), (67, 0), (0, 0)]
