"""Every public function that has a peer, beside that peer's nearest call, on the inputs that users bring.

The rows are in `images.txt` and `points.txt`, one a line: `inputs | our call | the peer's call`. The calls
are Python, in which a name is a topic of xpcv, something in `peers.py`, or an attribute in `inputs.py`.
The first column lists the kinds of image, or says `all`. With `small` a slow row skips 1920×1080, and with
`same` the two results must agree.
"""
