"""Generators for the files of other annotation tools, laid out as those tools write them."""

import csv
import io
import json

BIIGLE_HEADER = (
    "video_annotation_label_id,label_id,label_name,label_hierarchy,user_id,firstname,lastname,video_id,"
    "video_filename,shape_id,shape_name,points,frames,annotation_id,created_at,attributes"
)
SHARKTRACK_HEADER = "video_path,video_name,frame,time,xmin,ymin,xmax,ymax,w,h,confidence,label,track_metadata,track_id"
SIZE = 192, 96


def format_cvat_box(frame, box=(10, 10, 50, 30), children="", **attributes):
    attributes = {"frame": frame, "keyframe": 1, "outside": 0, "occluded": 0} | attributes
    attributes |= zip(("xtl", "ytl", "xbr", "ybr"), box, strict=True)
    return "<box {}>{}</box>\n".format(" ".join(f'{key}="{value}"' for key, value in attributes.items()), children)


def format_cvat_task(source="reef.mp4", step=1, size=60, extra=""):
    return (
        f"<task><size>{size}</size><mode>interpolation</mode><start_frame>0</start_frame>"
        f"<stop_frame>{size * step - 1}</stop_frame><frame_filter>step={step}</frame_filter>{extra}"
        f"<original_size><width>192</width><height>96</height></original_size><source>{source}</source></task>"
    )


def format_cvat(body, meta=None):
    meta = meta or format_cvat_task()
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><meta>{meta}</meta>\n{body}</annotations>'


def format_biigle(annotations, video="reef.mp4"):
    """`annotations` are (id, label, shape name, points, times)."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [index, 7, label, label, 1, "A", "B", 3, video, 5, shape, json.dumps(points), json.dumps(times), key, "", "{}"]
        for index, (key, label, shape, points, times) in enumerate(annotations)
    )
    return f"{BIIGLE_HEADER}\n{text.getvalue()}"


def format_sharktrack(rows, fps=30):
    """`rows` are (video path, video frame, track id, box)."""
    lines = [SHARKTRACK_HEADER]
    for path, frame, track_id, box in rows:
        seconds, milliseconds = divmod(int(frame * 1000 / fps), 1000)
        time = f"{seconds // 3600:02}h:{seconds // 60 % 60:02}m:{seconds % 60:02}s:{milliseconds:03}ms"
        edges = ",".join(map(str, box))
        lines.append(f"{path},{path},{frame + 1},{time},{edges},192,96,0.9,shark,{path}/{track_id},{track_id}")
    return "\n".join(lines) + "\n"


def format_label_studio(sequences, fps=30, frame_count=60):
    """Each sequence has (frame from 1, enabled, x, y, width, height, degrees)."""
    keys = "frame", "enabled", "x", "y", "width", "height", "rotation"
    results = [
        {
            "id": f"region{index}",
            "type": "videorectangle",
            "value": {
                "framesCount": frame_count,
                "duration": frame_count / fps,
                "labels": ["cod"],
                "sequence": [dict(zip(keys, row, strict=True), time=row[0] / fps) for row in sequence],
            },
        }
        for index, sequence in enumerate(sequences)
    ]
    annotations = [{"result": results}, {"result": [], "was_cancelled": True}]
    return json.dumps([{"annotations": annotations, "data": {"clip": "/data/upload/1/0a1b2c3d-reef.mp4"}}])


def format_voc(boxes, size=SIZE):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(f"<object><name>cod</name><bndbox>{edges.format(*box)}</bndbox></object>" for box in boxes)
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}</annotation>"
