"""The tables of a project. docs/architecture.md describes them."""

APPLICATION_ID = 0x46495348  # "FISH"
FORMAT_VERSION = 6

JOURNALLED = (
    "rates",
    "tracks",
    "detections",
    "shapes",
    "reviewed",
    "answers",
    "regions",
    "surveys",
    "coverage",
    "confirmations",
)
"""Tables whose changes can be undone. Each has a first column `key` that is never reused."""


def _journal(table: str) -> str:
    return (
        f"CREATE TABLE journal_{table} AS SELECT 0 AS step, 0 AS present, * FROM {table};"
        f"CREATE UNIQUE INDEX journal_{table}_by_step ON journal_{table} (step, key);"
    )


_FORMAT_1 = """
CREATE TABLE videos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint TEXT NOT NULL UNIQUE,
    relative_path BLOB NOT NULL,
    absolute_path BLOB NOT NULL,
    images TEXT,
    next_track INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE rates (key INTEGER PRIMARY KEY REFERENCES videos, rate REAL NOT NULL);
CREATE TABLE tracks (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    states INTEGER NOT NULL,
    species TEXT NOT NULL,
    confidence REAL NOT NULL,
    status TEXT NOT NULL,
    labels TEXT NOT NULL,
    attributes TEXT NOT NULL,
    UNIQUE (video, id)
);
CREATE TABLE detections (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    track INTEGER NOT NULL,
    frame INTEGER NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    confidence REAL NOT NULL,
    origin TEXT NOT NULL,
    rotated BLOB,
    details TEXT
);
CREATE INDEX detections_by_frame ON detections (video, frame);
CREATE INDEX detections_by_track ON detections (video, track, frame);
CREATE TABLE shapes (key INTEGER PRIMARY KEY REFERENCES detections, kind TEXT NOT NULL, data BLOB NOT NULL);
CREATE TABLE reviewed (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL
);
CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    title TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX steps_by_video ON steps (video, undone, id);
""" + "".join(map(_journal, JOURNALLED[:5]))

_FORMAT_2 = """
CREATE TABLE answers (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    question TEXT NOT NULL,
    yes INTEGER NOT NULL,
    spots TEXT NOT NULL
);
CREATE TABLE queues (
    video INTEGER PRIMARY KEY REFERENCES videos,
    basis INTEGER NOT NULL,
    cut REAL NOT NULL,
    share_done REAL NOT NULL,
    doubts TEXT NOT NULL
);
""" + _journal("answers")

_FORMAT_3 = """
CREATE TABLE regions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    corners TEXT NOT NULL,
    keep_passing INTEGER NOT NULL
);
CREATE TABLE vocabulary (key INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE track_indexes (
    video INTEGER PRIMARY KEY REFERENCES videos,
    seen INTEGER NOT NULL,
    names TEXT NOT NULL,
    tracks BLOB NOT NULL,
    gaps BLOB NOT NULL
);
CREATE TABLE changed_tracks (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL,
    id INTEGER NOT NULL,
    UNIQUE (video, id)
);
""" + _journal("regions")

_FORMAT_4 = """
CREATE TABLE placings (video INTEGER PRIMARY KEY REFERENCES videos, split TEXT NOT NULL, site TEXT NOT NULL);
"""

_FORMAT_5 = """
CREATE TABLE surveys (key INTEGER PRIMARY KEY REFERENCES videos, text TEXT NOT NULL);
CREATE TABLE looks (
    video INTEGER NOT NULL REFERENCES videos,
    id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    states INTEGER NOT NULL,
    network TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (video, id)
);
""" + _journal("surveys")

_FORMAT_6_TABLES = """
CREATE TABLE coverage (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE confirmations (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    species TEXT NOT NULL,
    count INTEGER NOT NULL,
    frame INTEGER NOT NULL
);
CREATE TABLE footage (
    video INTEGER PRIMARY KEY REFERENCES videos,
    content_fingerprint TEXT NOT NULL,
    geometry TEXT NOT NULL
);
"""

# Earlier formats recorded neither which species a person confirmed nor whether a run finished. So no confirmation is
# migrated, and each run or import gets a coverage record, in its own undo step, with no frame marked as analyzed:
# - an import into a video without an earlier run is assumed to cover the whole video;
# - the latest run is assumed to cover the frames up to the last box that a detector left;
# - all other frames are pending.
_FORMAT_6_MIGRATION = """
INSERT INTO coverage
WITH runs AS (SELECT * FROM steps WHERE title = 'Auto-annotate')
SELECT id, video, iif(title = 'Import', 'import', 'run'), json_object('assumed', json_array(json_array(0, CASE
    WHEN NOT EXISTS (SELECT 1 FROM runs WHERE video = steps.video AND id <= steps.id) THEN 1 << 62
    WHEN undone OR EXISTS (SELECT 1 FROM runs WHERE video = steps.video AND id > steps.id AND NOT undone) THEN 0
    ELSE ifnull((
        SELECT frame + 1 FROM detections WHERE video = steps.video AND origin IN ('model', 'motion')
        ORDER BY frame DESC LIMIT 1
    ), 0)
END)))
FROM steps WHERE title IN ('Auto-annotate', 'Import');
INSERT INTO journal_coverage SELECT id, undone, coverage.* FROM coverage JOIN steps ON id = key;
DELETE FROM coverage WHERE key IN (SELECT id FROM steps WHERE undone);
"""

_FORMAT_6 = _FORMAT_6_TABLES + _journal("coverage") + _journal("confirmations") + _FORMAT_6_MIGRATION

STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3, _FORMAT_4, _FORMAT_5, _FORMAT_6)
"""What each format adds to the one before."""
