"""Pretrained model downloads and torch devices."""
