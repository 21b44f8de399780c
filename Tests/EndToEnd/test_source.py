"""What the documents say about the source is true of it."""

import re

from harness import ROOT

LAYERS = (
    "CSystem Basics Reference Primitives Noise Ratchet Wire Conversation Vault Safe Net Control Daemon DyadKit dyad"
)
WITHOUT_IO = ["Noise", "Ratchet", "Wire", "Conversation", "Safe"]


def source(folder, pattern="*.swift"):
    files = sorted((ROOT / folder).rglob(pattern))
    assert files, folder
    return "\n".join(file.read_text() for file in files)


def imports(folder):
    return set(re.findall(r"^(?:\w+ )?import (\w+)", source(folder), re.M)) - {"Glibc", "Synchronization"}


def test_each_module_imports_only_those_before_it():
    layers = LAYERS.split()
    assert sorted(layers) == sorted(folder.name for folder in (ROOT / "Sources").iterdir())
    for place, module in list(enumerate(layers))[1:]:
        assert imports(f"Sources/{module}") <= set(layers[:place]), module
    assert imports("Relay") <= {"CSystem", "Basics", "Reference", "Net"}


def test_protocol_logic_has_no_io_no_clock_and_no_pointer_types():
    for module in WITHOUT_IO:
        text = re.sub(r"//.*", "", source(f"Sources/{module}"))
        assert not re.findall(r"\b(?:System\.\w+|Files\.\w+|Descriptor|Subprocess|CSystem|Unsafe\w+)", text), module


def test_every_test_that_security_md_names_exists():
    rows = [line.split("|")[2] for line in (ROOT / "SECURITY.md").read_text().splitlines() if line.startswith("| ")][1:]
    known = set(re.findall(r"(?:func|def) (\w+)", source("Tests") + source("Tests", "*.py")))
    for row in rows:
        names = set(re.findall(r"`(\w+)`", row))
        assert names and names <= known, row


def test_links_between_documents_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "Vectors/README.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                    page.name,
                    anchor,
                )
