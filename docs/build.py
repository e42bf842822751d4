"""Build the manual's site in `site/`: its pages, the gallery freshly run, the support table and the
reference.
"""

import inspect
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "build" / "docs"
sys.path[:0] = [str(ROOT), str(ROOT / "docs" / "gallery")]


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
        rows.append(f"| `{name}` | " + " | ".join(", ".join(cell) for cell in cells) + " |")
    LISTENERS.pop()
    return (
        "# Support\n\nThe kernels behind a typical call of each function. The rest of its work is array-API "
        "code, on your device, except for the steps in the last column. "
        "No CUDA kernel has run on a real GPU yet.\n\n"
        "| Function | CPU kernels | CUDA kernels | On the host |\n|---|---|---|---|\n"
        + "\n".join(rows)
        + "\n"
    )


def gallery():
    """Run each script, and show it under the pictures that it made."""
    os.environ["XPCV_GALLERY"] = str(fresh := SOURCE / "gallery")
    fresh.mkdir()
    sections = ["# Gallery\n\nEach topic's page credits the photos."]
    for script in sorted(
        set((ROOT / "docs" / "gallery").glob("*.py")) - {ROOT / "docs" / "gallery" / "pictures.py"}
    ):
        before = set(fresh.iterdir())
        title = runpy.run_path(str(script), run_name="__main__")["__doc__"].splitlines()[0].rstrip(".")
        pictures = [f"![{title}](gallery/{path.name})" for path in sorted(set(fresh.iterdir()) - before)]
        sections += [f"## {title}", *pictures, f"```python\n{script.read_text(encoding='utf-8')}```"]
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
    shutil.copytree(ROOT / "docs", SOURCE, ignore=shutil.ignore_patterns("*.py", "gallery", "__pycache__"))
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    pages = {"index.md": readme, "gallery.md": gallery(), "support.md": support_table()}
    topics = [topic for topic in dir(xpcv) if topic not in ("FitError", "cli")]
    pages |= {f"xpcv.{topic}.md": reference(getattr(xpcv, topic)) for topic in topics}
    for name, text in pages.items():
        (SOURCE / name).write_text(text, encoding="utf-8")

    manual = re.findall(r"^\| \[([^]]+)\]\(([\w-]+\.md)\)", readme, re.MULTILINE)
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
    main()
