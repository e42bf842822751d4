"""Build the manual's site in `site/`: its pages, a gallery, the support table and the reference.

`python docs/build.py --pictures [PAGE ...]` runs the pages' programs instead, and keeps their pictures.
"""

import contextlib
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "build" / "docs"
sys.path.insert(0, str(ROOT))


def host_steps():
    """Every step that visits the host, by topic, from the source. No typical call need reach it."""
    rows = []
    for folder in sorted(
        path for path in (ROOT / "xpcv").iterdir() if path.is_dir() and path.name != "backend"
    ):
        text = "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.py")))
        always = re.findall(r'on_host\(\s*"[\w.]+\.(\w+)"', text) + re.findall(
            r"@host_step\s+def _?(\w+)", text
        )
        small = re.findall(r"(?:@host_step_if_small\s+def _?|host_step_if_small\()(\w+)", text)
        if always or small:
            cells = (", ".join(dict.fromkeys(names)) for names in (always, small))
            rows.append(" | ".join([f"| `{folder.name}`", *cells]) + " |")
    return "| Topic | Always | For small input |\n|---|---|---|\n" + "\n".join(rows) + "\n"


def support_table():
    """What a typical call of each public function runs, seen by listening to the registry of ops."""
    from tests.shared.contracts import load
    from xpcv.backend.dispatch import LISTENERS, OPS

    events, rows = [], []
    LISTENERS.append(lambda *event: events.append(event))
    for name, entry in sorted(load().items()):
        inputs = entry.inputs()
        events.clear()
        entry(*inputs)
        ops = [OPS[op] for kind, op in dict.fromkeys(events) if kind == "op"]
        cells = [[op.name for op in ops if op.kernel(target)] for target in ("cpu", "cuda")]
        cells.append([step for kind, step in dict.fromkeys(events) if kind == "host"])
        rows.append(f"| `{name}` | " + " | ".join([*map(", ".join, cells), *map(str, entry.budget)]) + " |")
    LISTENERS.pop()
    return (
        "# Support\n\nThe kernels behind a typical call of each function on a small input, and the most "
        "launches and syncs that it takes on CuPy. The rest of its work is array-API code on your device, "
        "except for the host steps and for bookkeeping on what a sync has fetched.\n\n"
        "| Function | CPU kernels | CUDA kernels | Host steps | Launches | Syncs |\n"
        "|---|---|---|---|---|---|\n" + "\n".join(rows) + f"\n\n## Every host step\n\n{host_steps()}"
    )


def programs(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_page(page, folder):
    """Run a page's programs in turn, as one script, in `folder`."""
    with contextlib.chdir(folder):
        exec(compile("\n".join(programs(page)), str(page), "exec"), {"__name__": "__main__"})


def redraw(pages):
    """Replace the pictures of the pages by those that their programs make."""
    for page in pages or [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        with tempfile.TemporaryDirectory() as folder:
            run_page(Path(page).resolve(), folder)
            for link in re.findall(r"images/([\w.-]+)\)", Path(page).read_text(encoding="utf-8")):
                if Path(folder, link).exists():
                    shutil.copy(Path(folder, link), ROOT / "docs" / "images")


def gallery(manual):
    """Each page's pictures, which lead to the program that made them."""
    sections = ["# Gallery\n\nEach page has the program behind its pictures, and credits the photos."]
    for title, page in manual:
        if pictures := re.findall(
            r"```\n\n(!\[.*?\))", (SOURCE / page).read_text(encoding="utf-8"), re.DOTALL
        ):
            sections += [f"## [{title}]({page})", *pictures]
    return "\n\n".join(sections) + "\n"


def as_markdown(docstring):
    """Fence the examples, and turn numpydoc's sections into definition lists."""
    blocks = []
    for block in docstring.split("\n\n"):
        if block.startswith(">>>"):
            blocks.append(f"```pycon\n{block}\n```")
        else:
            block = re.sub(r"^(\w[\w ]*)\n-{3,}\n", r"**\1**\n\n", block)
            blocks.append(re.sub(r"^(\S.*)\n    ", r"\n`\1`\n:   ", block, flags=re.MULTILINE))
    return "\n\n".join(blocks)


def described(name, value, heading):
    text = f"{heading} {name}\n\n"
    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
        parameters = inspect.signature(value).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        text += f"```python\n{name}{inspect.Signature(bare)}\n```\n\n"
    return text + as_markdown(inspect.getdoc(value) or "") + "\n\n"


def reference(module):
    page = f"# {module.__name__}\n\n{as_markdown(inspect.getdoc(module))}\n\n"
    for name in module.__all__:
        page += described(name, value := getattr(module, name), "##")
        for member, part in inspect.getmembers(value) if inspect.isclass(value) else []:
            own = (
                inspect.isfunction(part)
                or inspect.ismethod(part)
                or isinstance(part, property | cached_property)
            )
            if own and not member.startswith("_"):
                page += described(f"{name}.{member}", part, "###")
    return page


def main():
    import xpcv

    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    manual = re.findall(r"^\| \[([^]]+)\]\(([\w-]+\.md)\)", readme, re.MULTILINE)
    pages = {"index.md": readme, "gallery.md": gallery(manual), "support.md": support_table()}
    topics = [topic for topic in dir(xpcv) if topic not in ("FitError", "cli")]
    pages |= {f"xpcv.{topic}.md": reference(getattr(xpcv, topic)) for topic in topics}
    for name, text in pages.items():
        (SOURCE / name).write_text(text, encoding="utf-8")

    navigation = [{"Home": "index.md"}, *({title: page} for title, page in manual), {"Gallery": "gallery.md"}]
    navigation += [
        {"Support": "support.md"},
        {"Reference": [{topic: f"xpcv.{topic}.md"} for topic in topics]},
    ]
    settings = {
        "site_name": "xpcv",
        "docs_dir": "docs",
        "site_dir": "../site",
        "theme": {"name": "readthedocs", "highlightjs": False},
        "nav": navigation,
        "markdown_extensions": ["def_list"],
    }
    (configuration := SOURCE.with_name("mkdocs.yml")).write_text(json.dumps(settings))  # JSON is YAML
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-f", configuration], check=True)


if __name__ == "__main__":
    redraw(sys.argv[2:]) if sys.argv[1:2] == ["--pictures"] else main()
