"""Serial dates in minimal xls, xlsb and ods workbooks, written from their specifications."""

import struct
import zipfile

import numpy as np
import pytest

ROWS = [(43890.0, 1.5), (43891.0, 2.5)]
CELLS = [(row, column, x) for row, values in enumerate(ROWS) for column, x in enumerate(values)]


def write_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_ods(path, is_1904):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{(cell * 2).format(*row)}</table:table-row>" for row in ROWS)
    null_date = "1904-01-01" if is_1904 else "1899-12-30"
    content = (
        "<office:document-content><office:body><office:spreadsheet><table:calculation-settings>"
        f'<table:null-date table:date-value="{null_date}"/></table:calculation-settings>'
        f'<table:table table:name="S">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": content,
    }
    write_archive(path, members)


def write_xlsb(path, is_1904):
    def pack_record(number, data=b""):
        header = [number] if number < 128 else [number % 128 + 128, number // 128]
        return bytes([*header, len(data)]) + data

    def pack_text(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    workbook = [
        pack_record(131),  # BrtBeginBook
        pack_record(153, struct.pack("<3I", 0x10020 | is_1904, 0, 0)),  # BrtWbProp
        pack_record(143),  # BrtBeginBundleShs
        pack_record(156, struct.pack("<2I", 0, 1) + pack_text("rId1") + pack_text("S")),
        pack_record(144),  # BrtEndBundleShs
        pack_record(132),  # BrtEndBook
    ]
    sheet = [pack_record(129), pack_record(148, struct.pack("<4I", 0, 1, 0, 1)), pack_record(145)]
    for row, column, value in CELLS:
        sheet.append(pack_record(0, struct.pack("<I13x", row)))  # BrtRowHdr
        sheet.append(pack_record(5, struct.pack("<2Id", column, 0, value)))  # BrtCellReal
    relationships = (
        '<Relationships><Relationship Id="rId1" Target="{}" Type="http://schemas.openxmlformats.org'
        '/officeDocument/2006/relationships/{}"/></Relationships>'
    )
    members = {
        "_rels/.rels": relationships.format("xl/workbook.bin", "officeDocument"),
        "xl/_rels/workbook.bin.rels": relationships.format("worksheets/sheet1.bin", "worksheet"),
        "xl/workbook.bin": b"".join(workbook),
        "xl/worksheets/sheet1.bin": b"".join([*sheet, pack_record(146), pack_record(130)]),
    }
    write_archive(path, members)


def write_xls(path, is_1904):
    def pack_record(number, layout="", *fields):
        return struct.pack(f"<2H{layout}", number, struct.calcsize(f"<{layout}"), *fields)

    def pack_entry(name, kind, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3i36xiQ", encoded, len(encoded), kind, 1, -1, -1, child, start, size
        )

    sheet_offset, end_of_chain = 512, -2
    workbook = [
        pack_record(0x809, "2H12x", 0x600, 5),  # BOF
        pack_record(0x22, "H", is_1904),  # Date1904
        pack_record(0x0E, "H", 1),  # CalcPrecision
        pack_record(0x85, "IHBBc", sheet_offset, 0, 1, 0, b"S"),  # BoundSheet8
        pack_record(0x0A),  # EOF
    ]
    sheet = [
        pack_record(0x809, "2H12x", 0x600, 0x10),
        *(pack_record(0x203, "3Hd", row, column, 0, value) for row, column, value in CELLS),
        pack_record(0x0A),
    ]
    stream = b"".join(workbook).ljust(sheet_offset, b"\0") + b"".join(sheet)
    # A compound file: the header, a sector each for the FAT and the directory, 8 for the stream.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end_of_chain, 0, end_of_chain, 0, 0
    )
    allocation = struct.pack("<10i", -3, end_of_chain, *range(3, 10), end_of_chain)
    directory = pack_entry("Root Entry", 5, 1, end_of_chain, 0) + pack_entry(
        "Workbook", 2, -1, 2, 4096
    )
    path.write_bytes(
        header.ljust(512, b"\xff")
        + allocation.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )


@pytest.mark.parametrize(("is_1904", "expected"), [(False, "2020-02-29"), (True, "2024-03-01")])
@pytest.mark.parametrize(
    ("name", "write_workbook"), [("f.xls", write_xls), ("f.xlsb", write_xlsb), ("f.ods", write_ods)]
)
def test_serial_dates_follow_the_date_system(
    read, tmp_path, name, write_workbook, is_1904, expected
):
    write_workbook(tmp_path / name, is_1904)
    series = read(tmp_path / name, columns=("date", "v"))["f"]
    assert series.time[0] == np.datetime64(expected)
    assert series.values[:, 0].tolist() == [1.5, 2.5]
