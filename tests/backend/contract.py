from tests.shared.contracts import exempt

exempt("moves arrays", "backend.asarray", "backend.to_numpy")
exempt("takes no arrays", "backend.warm_up")
exempt("a setting", "backend.available", "backend.portable", "backend.get_threads", "backend.set_threads")
