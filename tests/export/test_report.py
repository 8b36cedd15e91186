import re
from html import unescape

import pytest

from cplcore import InputError, Review
from cplcore.export import report
from cplcore.export.report import as_html
from cplcore.review.insight.describing import describe_groups


def text_of(html):
    return unescape(" ".join(re.sub(r"(?s)<(script|style)\b.*?</\1>|<.*?>", " ", html).split()))


def test_the_report_tells_what_an_auditor_needs(review):
    text = text_of(as_html(review))
    for fact in (
        "total = fare + tip + 4.3",
        "15 rows, 1.95 over each, 29.25 in all",
        str(describe_groups(review)[1]),
        "All 20, the furthest",
        "fare 900",
        "seed 0",
        review.analysis.source.sha256,
    ):
        assert fact in text
    worst = review.outcome().rows.iloc[review.outcome().ranked[0]]
    assert f"{worst['expected']:g} {worst['residual']:+g}" in text


def test_it_says_how_many_misfits_it_lists(review, monkeypatch):
    monkeypatch.setattr(report, "LISTED_MISFITS", 7)
    html = as_html(review)
    assert "7 of 20, the furthest" in text_of(html)
    assert re.search(r'(?s)id="misfits">.*?</table>', html)[0].count("<tr>") == 1 + 7


def test_every_finding_has_its_misfits_listed(ledger):
    html = as_html(ledger, 3)
    assert text_of(html).index("net = qty") < text_of(html).index("balance = previous")
    for split in ledger.analysis.views:
        suffix = f"-{split.number}" * bool(split.number)
        listed = re.search(rf'(?s)id="misfits{suffix}">.*?</table>', html)[0]
        assert listed.count("<tr>") == 1 + split.misfits


def test_a_review_without_equations_has_a_report_too(review, bills):
    assert "No equations were searched for" in as_html(Review.of(bills()))
    for rule in review.rules:
        review = review.judged(rule.id, "rejected")
    assert "0 equations" in text_of(as_html(review))
    with pytest.raises(InputError, match="no view 7"):
        as_html(review, 7)


def test_it_draws_offline_and_users_text_stays_text(awkward, browser, tmp_path):
    file, events = tmp_path / "report.html", []
    file.write_text(as_html(awkward), "utf-8")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        for event in ("request", "dialog", "pageerror", "console"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(file.as_uri())
        page.wait_for_selector("#chart .point")
        assert events == [file.as_uri()]
        assert page.locator("img").count() == 0
        assert page.inner_text("h1") == "Equations in <i>.csv"
        assert "</script><script>alert(1)</script>" in page.inner_text(".note")
        assert "it's" in page.text_content("#chart")
