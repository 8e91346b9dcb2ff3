import io

import pandas as pd

from lgfr.experiments.tables import FORMATS, Table, as_html

TABLE = Table(
    "R&D", ["Model", "RMSE", "95%", "p"], [["=a|<b>_$", 0.12345, [0.1, 0.2], None]], "50% done"
)


def test_names_stay_text_in_every_format():
    assert r"| =a\|\<b\>\_$ | 0.1235 | 0.1000 to 0.2000 |  |" in FORMATS[".md"]([TABLE]).decode()
    latex = FORMATS[".tex"]([TABLE]).decode()
    assert r"\caption{R\&D. 50\% done}" in latex and "{lrrr}" in latex
    assert r"=a\textbar{}\textless{}b\textgreater{}\_\$ & 0.1235" in latex
    assert "=a|&lt;b&gt;_$" in as_html(TABLE)
    (row,) = pd.read_csv(io.BytesIO(FORMATS[".csv"]([TABLE]))).to_dict("records")
    assert row == {
        "Table": "R&D",
        "Model": "'=a|<b>_$",
        "RMSE": 0.12345,
        "95% low": 0.1,
        "95% high": 0.2,
    }
