import numpy as np
import pytest
from PIL import Image

import denoise
import lazyt


def test_a_step_between_two_levels_shrinks_as_theory_says():
    """Each half of 4 columns moves towards the other by strength / 4, and stays flat."""
    step = (lazyt.arange(8) >= 4).float().expand(1, 3, 8).contiguous()
    np.testing.assert_allclose(denoise.denoise(step, 0.2, 300).numpy(), 0.05 + 0.9 * step.numpy(), atol=1e-4)


def test_the_result_shows_before_and_after(tmp_path, capsys):
    pixels = np.full((20, 30, 3), (60, 120, 180), np.uint8)
    pixels[5:15, 10:] = 200, 80, 60
    Image.fromarray(pixels).save(tmp_path / "in.png")
    denoise.main([str(tmp_path / "in.png"), str(tmp_path / "out.png"), "--add-noise", "0.1"])
    with Image.open(tmp_path / "out.png") as file:
        before, after = (np.std(half - pixels) for half in np.hsplit(np.asarray(file, float), 2))
    assert after < before / 2
    assert " dB" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("argv", "message"),
    [([__file__, "out.png"], "cannot read"), (["in.png", "out.png", "--strength", "nan"], "at least 0")],
)
def test_bad_input(argv, message, capsys):
    with pytest.raises(SystemExit):
        denoise.main(argv)
    assert message in capsys.readouterr().err
