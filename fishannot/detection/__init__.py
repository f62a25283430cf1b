"""The fish detector: its inputs, networks, inference backends and postprocessing."""
