"""A report read back without a browser."""

import base64
import json
import zlib
from html.parser import HTMLParser


def unpack_records(text):
    """Decode the records of a pack."""
    header_line, _, body = zlib.decompress(base64.b64decode(text), -15).partition(b"\n")
    header = json.loads(header_line)
    *lines, planes = body.split(b"\n", header["n_records"])

    def revive_list(item):
        if "$" not in item:
            return item
        stream, list_index = header["streams"][item["$"][0]], item["$"][1]
        bounds, count, values = stream["bounds"], 0, []
        stored = planes[stream["start"] :][: bounds[-1] * stream["width"]]
        for i in range(bounds[list_index], bounds[list_index + 1]):
            if code := int.from_bytes(stored[i :: bounds[-1]], "little"):
                count = count * stream["is_delta"] + ((code - 1) // 2 if code % 2 else -code // 2)
                values.append(float(f"{count}e{stream['exponents'][list_index]}"))
            else:
                values.append(stream["exceptions"].get(str(i)))
        return values

    return [json.loads(line, object_hook=revive_list) for line in lines]


class ParsedReport(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements = [("", {}, [])]  # tag, attributes, and the text up to the next element
        self.feed(path.read_text(encoding="utf-8"))
        scripts = {
            attributes.get("id"): "".join(text).strip() for _, attributes, text in self.elements
        }
        (self.index,) = unpack_records(scripts["index"])
        self.table, packs = self.index["table"], scripts["packs"].split()
        self.chart_records = [record for pack in packs for record in unpack_records(pack)]
        assert len(self.chart_records) == sum(json.loads(scripts["pack-sizes"]))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs), []))

    def handle_data(self, data):
        self.elements[-1][2].append(data)

    def get_texts(self, requested_tag):
        return ["".join(text).strip() for tag, _, text in self.elements if tag == requested_tag]

    def get_series(self, name):
        """Return the series' row of the table, merged with its chart data."""
        index = self.table["series"].index(name)
        row = {key: column[index] for key, column in self.table.items()}
        return row | ((self.chart_records[index] or {}) if index < len(self.chart_records) else {})
