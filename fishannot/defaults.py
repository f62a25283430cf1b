"""Defaults that the window, the command line and the library share."""

RATE_HZ = 5.0
MIN_RATE_HZ = 0.01
CONFIDENCE_CUT = 0.5
MIN_KEPT_CONFIDENCE = 0.05
"""The lowest position of the window's confidence slider. Weaker tracks are not stored."""
STARTER, IMAGENET = "starter", "imagenet"
MOTION_MODELS = ("motion", "motion-baseline", "flow-baseline")
MODEL = STARTER
REFINERS = ("dino", "deeplab", "sam")
OUTLINERS = ("grabcut", "sam")
MINUTES, MIN_MINUTES, MAX_MINUTES = 10.0, 0.25, 7 * 24 * 60
FLOW = "dis"
DEVICE = "auto"
DEVICES = (DEVICE, "cpu", "cuda", "mps")
MAX_WORKERS = 256
TRACKER = "learned"
MIN_STATES = 3
MAX_DETECT_EVERY = 15
MAX_RANKED_BOXES = 100
POINT_BOX_PX = 24
TEST_SHARE = 0.2
MEDIA = ("copy", "exact", "link", "frames")
SPLIT_BY = ("video", "site")
RELEASE_TITLE, RELEASE_VERSION = "Fish tracks", "1.0"
YOLO_FORMATS = ("yolo", "yolo-obb", "yolo-seg")
SPECIES_NETWORK, CROP_ENLARGEMENT = "dinov2", 1.2
SPECIES_NETWORKS = {
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
    "efficientnetv2": "tf_efficientnetv2_b0.in1k",
    "resnext": "resnext50_32x4d.a1h_in1k",
}
