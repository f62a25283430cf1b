"""The canvas's tools: a module for each, with the drags that it begins."""
