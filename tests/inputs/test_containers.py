import re

import pytest
import synthetic
from stores import save

import sclabel as sl
from sclabel._cli import main


@pytest.mark.parametrize(
    ("kind", "attribute", "names", "part"),
    [("MuData", "mod", ["prot", "rna"], ".mod['rna']"), ("SpatialData", "tables", ["table"], ".tables['table']")],
)
def test_a_container_is_told_which_part_to_pass(kind, attribute, names, part):
    container = type(kind, (), {attribute: dict.fromkeys(names)})()
    with pytest.raises(TypeError, match=re.escape(f"adata{part}")):
        sl.tl.annotate(container, synthetic.MARKERS)
    with pytest.raises(TypeError, match=re.escape(f"reference{part}")):
        sl.tl.transfer(synthetic.counts(), container, "cell_type")


def test_commands_say_which_part_to_give(tmp_path, capsys):
    (tmp_path / "data.h5mu").touch()
    (tmp_path / "data.zarr" / "tables").mkdir(parents=True)
    (tmp_path / "data.zarr" / ".zgroup").write_text('{"zarr_format": 2}')
    table = save(synthetic.counts(), tmp_path / "data.zarr" / "tables" / "table.zarr")
    for name, advice in (("data.h5mu", ".mod['rna']"), ("data.zarr", table.name)):
        assert main(["check", str(tmp_path / name)]) == 1
        assert advice in capsys.readouterr().err
