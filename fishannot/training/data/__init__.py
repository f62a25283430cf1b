"""Training data: storage, augmentation and batching."""
