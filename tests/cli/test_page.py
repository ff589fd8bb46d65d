"""`explain --html`."""

import re
from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def find(self, tag, style):
        return [a for t, a in self.elements if t == tag and style in a.get("class", "").split()]


def test_tiles_edges_and_checked_sides_are_drawn(cli):
    page = Page(cli("explain", "k.tb", "copy", "x=f32[8,37]", "y=f32[8,37]", "--html").stdout)
    # For the load and for the store: two rows of three tiles, of which the last has an edge.
    assert (len(page.find("rect", "tile")), len(page.find("rect", "edge"))) == (8, 4)
    assert page.find("line", "lane") and page.find("line", "proven")
    assert "f32[8,37]" in page.text and "y[i:i+4, j:j+16] = x[i:i+4, j:j+16]" in page.text


def test_the_page_stays_small_for_any_size(cli):
    cli("explain", "k.tb", "copy", *(f"{n}=i8[999999,99999999]" for n in "xy"), "--html", "p.html")
    assert "99999999" in Page(Path("p.html").read_text()).text
    assert Path("p.html").stat().st_size < 20_000


def test_a_refusal_draws_the_two_blocks(cli):
    words = "scale", "x=f32[100]", "y=f32[100]", "STEP=8", "--html"
    page = Page(cli("explain", "k.tb", *words, status=1).stdout)
    assert "error[race]" in page.text and page.text.count("block i=") >= 4
    (meeting,) = page.find("rect", "meeting")
    for style in "first", "second":
        (block,) = page.find("rect", style)
        assert 0 <= float(meeting["x"]) - float(block["x"]) < float(block["width"])


def test_text_from_the_source_stays_text_and_nothing_is_loaded(cli):
    markup = "</pre><script src=a.js></script><img src=a>"
    source = Path("k.tb").read_text().replace("* by\n", f"* by  # {markup}\n")
    Path("<i>&.tb").write_text(source)
    for operands, status in [((), 0), (("x=f32[99]", "y=f32[99]", "STEP=8"), 1)]:
        page = Page(cli("explain", "<i>&.tb", "scale", *operands, "--html", status=status).stdout)
        assert markup in page.text and "<i>&.tb" in page.text
        for tag, attributes in page.elements:
            assert tag not in ("script", "img", "i", "link")
            assert not attributes.keys() & {"src", "href"}


LAYOUT = """\
@kernel
def k(a: In[u4, 2], b: Out[u4, 2]):
    for _ in grid(1, threads=32):
        b.at[0:2, 0:8].store(a[0:2, 0:8], layout=layout((2, 8), lambda i, j: %s))
"""


def cells(html, hint):
    return re.findall(rf'<td[^>]* title="{hint} (\d+)"[^>]*>([^<]*)', html)


def test_a_layout_shows_who_holds_each_lane_and_owns_each_byte(cli):
    Path("l.tb").write_text(LAYOUT % "(7 - 4 * i - j // 2, j % 2)")
    html = cli("explain", "l.tb", "k", "a=u4[2,20]", "b=u4[2,20]", "--html").stdout
    assert cells(html, "lane") == [(str(lane), str(7 - lane // 2)) for lane in range(16)]
    owners = {int(byte): int(thread) for byte, thread in cells(html, "byte")}
    assert owners == {0: 7, 1: 6, 2: 5, 3: 4, 10: 3, 11: 2, 12: 1, 13: 0}


def test_a_split_byte_marks_its_two_lanes(cli):
    Path("l.tb").write_text(LAYOUT % "(j, i)")
    page = Page(cli("explain", "l.tb", "k", "a=u4[2,20]", "b=u4[2,20]", "--html", status=1).stdout)
    first, second = (int(cell["title"].split()[1]) for cell in page.find("td", "marked"))
    assert "error[layout]" in page.text and first // 2 == second // 2


CHOSEN = """\
@kernel
def k(a: In[f16, 2], b: Out[u4, 2]):
    for _ in grid(1):
        b[0:4, 0:64] = u4(a[0:4, 0:64])
"""


def test_a_gpu_target_shows_the_compilers_layout(cli):
    Path("l.tb").write_text(CHOSEN)
    arguments = ["explain", "l.tb", "k", "a=f16[4,64]", "b=u4[4,64]", "--html"]
    html = cli(*arguments, "--target", "sim:wave32").stdout
    # Each thread loads 16 bytes, and stores their eight codes as 4.
    holders = [(str(lane), str(lane // 8)) for lane in range(0, 256, 8)]
    assert cells(html, "lane") == 2 * holders
    assert cells(html, "byte") == [(str(byte), str(byte // 4)) for byte in range(128)]
    assert not cells(cli(*arguments, "--target", "cpu").stdout, "lane")
