from tests.shared.contracts import exempt

exempt("files", "io.read_points", "io.write_points")


exempt("reads or writes a file", "io.read", "io.write")


exempt("reads or writes a file", "io.read_boxes")


exempt("a result", "io.Frames")
exempt("files", "io.read_frames", "io.write_frames", "io.read_flow", "io.write_flow")


exempt("reads or writes a file", "io.read_annotations")
exempt("gives a file's content", "io.encode")
