from itertools import combinations

import numpy as np
import pytest

from cplcore.figures.palette import colour, symbol
from cplcore.figures.theme import plain, scene


def luminance(code):
    channels = np.array(list(bytes.fromhex(code[1:]))) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("background", ["#ffffff", "#10151d"])
def test_every_colour_shows_on_light_and_dark(background):
    for group in range(-1, 12):
        dark, light = sorted([luminance(colour(group)), luminance(background)])
        assert (light + 0.05) / (dark + 0.05) > 2


def test_no_two_of_two_dozen_groups_look_alike():
    for one, other in combinations(range(-1, 24), 2):
        assert (colour(one), symbol(one)) != (colour(other), symbol(other))


def test_users_text_holds_nothing_that_plotly_reads():
    assert plain("<b>%{x}</b> & $a$") == "&lt;b&gt;&#37;{x}&lt;/b&gt; &amp; &#36;a&#36;"


def test_titles_in_3d_hold_neither_entities_nor_tags():
    axes = scene("fat %", "R&D $", "<b>%{z}</b>")
    titles = [axes[f"{axis}axis"]["title"]["text"] for axis in "xyz"]
    assert titles == ["fat %", "R&D $", "<\u200bb>%\u200b{z}<\u200b/b>"]
