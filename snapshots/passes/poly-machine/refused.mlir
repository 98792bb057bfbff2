// pipeline: poly-machine{vector-bytes=24}
