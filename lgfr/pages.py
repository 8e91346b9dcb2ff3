"""The frame of every HTML page: one file, which runs and fetches nothing."""

import html

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<style>
body {{ font: 15px/1.55 system-ui, sans-serif; color: #1c2330; background: #fff;
  max-width: 62rem; margin: auto; padding: 1rem 1.5rem 4rem }}
h1 {{ font-size: 1.5rem }} h2 {{ font-size: 1.15rem; margin: 2rem 0 .4rem }}
h3, h4 {{ font-size: 1rem; margin: 1.3rem 0 .3rem }} h4 {{ color: #566074 }}
p {{ margin: .4rem 0 }} .note {{ color: #566074; font-size: .87rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; display: block;
  overflow-x: auto }}
td, th {{ padding: .15rem .7rem; vertical-align: top; text-align: left }}
th {{ border-bottom: 2px solid #1c2330 }}
.figures td {{ border-bottom: 1px solid #e3e7ee; white-space: nowrap }}
.amounts td {{ overflow-wrap: anywhere }}
.number, .amounts td:first-child {{ text-align: right; white-space: nowrap }}
img {{ max-width: 100% }}
</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
"""


def page(title: str, body: str) -> str:
    return _PAGE.format(title=html.escape(title), body=body)
