# REQUIRES: chromium
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""--report=html, as a browser lays it out."""

from pathlib import Path

import layers
from browser import Browser

MARKUP = "</style></title><script>document.title=1</script><img src=x.png>\"'&amp;{{style}}"
MODEL = "<i>model&.onnx"

layers.save(MODEL, misquantized=True, head=MARKUP)
flags = [MODEL, "--target=cpu:portable", "--dim=rows=4", "--report=html"]
Path("compiled.html").write_text(layers.run("qdq-compile", *flags, "-o", "bundle"))
Path("run.html").write_text(
    layers.run("qdq-run", *flags, "--input=random", "--verify", "--profile")
)

with Browser("chromium") as browser:
    browser.resize(1280)
    for page in "compiled.html", "run.html":
        browser.open(page)
        assert browser.evaluate("document.compatMode") == "CSS1Compat", "text before the page"
        assert len(browser.get_events("Network.requestWillBeSent")) == 1
        assert not browser.get_events("Log.entryAdded"), browser.events

        # Names stay text.
        assert browser.evaluate("document.title") == f"{MODEL} on cpu:portable"
        assert not browser.select("script, img, h1 i")
        assert browser.select("#nodes td:first-child")[-1] == MARKUP

        assert "compute in float: 8 of 17" in browser.select(".verdict.bad")[0]
        assert any("its scale varies" in reason for reason in browser.select(".reasons summary"))
        assert len(browser.select(".reasons small")) == 2, "a share is for contractions"
        assert bool(browser.select("#errors")) == (page == "run.html")

        # A bar is as long as its share, and has the colour of its precision.
        bars = browser.select(
            "#modules .cell[title=multiply-adds] .bar i",
            """[e.closest('.row').querySelector('.label').textContent.trim(), e.className,
                e.offsetWidth / e.parentNode.offsetWidth, getComputedStyle(e).backgroundColor]""",
        )
        share = 8 * 32 * 128 / (16 * 32 * 128 + 32 * 4)
        for module, kind in ("up", "quantized-weights"), ("down", "dequantized"):
            [bar] = [bar for bar in bars if bar[0] == module]
            assert bar[1] == kind and abs(bar[2] - share) < 0.02, bar
        assert len({bar[3] for bar in bars}) == len({bar[1] for bar in bars}) == 3, bars

    assert browser.select(".headings .cell") == ["milliseconds", "multiply-adds", "bytes"]
    assert "The outputs agree with the reference." in browser.select(".verdict")
    places = browser.select("#errors circle.alone", "e.getBoundingClientRect().x")
    assert len(places) > layers.LAYERS and places == sorted(set(places)), places
    assert "/layers.0/down/Q" in browser.select("#errors circle")[0]

    # Nothing is wider than a phone, even when all is open.
    browser.select("details", "e.open = true")
    browser.resize(380)
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")

    # A run that fails still gives its page, which shows where.
    exact = layers.run("qdq-run", *flags, "--input=random", "--verify=exact", status=1)
    Path("wrong.html").write_text(exact)
    browser.open("wrong.html")
    assert "The first layer to diverge is" in browser.select(".verdict.bad")[1]
    assert browser.select("#errors circle.wrong")
