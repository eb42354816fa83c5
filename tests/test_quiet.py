import os

from edge_derm.quiet import silenced


def test_output_comes_back_after_blocks_that_end_out_of_turn(capfd):
    """As those of two threads can."""
    first, second = silenced(), silenced()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    os.write(1, b"chatter")
    second.__exit__(None, None, None)
    os.write(1, b"result")
    assert capfd.readouterr().out == "result"
