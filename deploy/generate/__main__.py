"""Rewrites the generated files: `make generate`."""

from deploy.generate.files import ROOT, generated_files

if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")
