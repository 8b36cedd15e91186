import pytest

from pages.components.text import code


@pytest.mark.parametrize(
    ("text", "span"),
    [("a*b*c", "` a*b*c `"), ("a`` `b", "``` a`` `b ```"), ("a\n\n![](b)", "` a  ![](b) `")],
)
def test_no_text_can_end_its_code_span(text, span):
    assert code(text) == span
