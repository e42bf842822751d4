from tests.contract.registry import exempt

exempt("moves arrays", "backend.asarray", "backend.to_numpy")
exempt("a setting", "backend.available", "backend.portable", "backend.get_threads", "backend.set_threads")
exempt("reads or writes a file", "io.read", "io.write")
