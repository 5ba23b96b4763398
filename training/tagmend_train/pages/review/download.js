// The corrections file.

// As tagmend.spreadsheet does it: a cell that a spreadsheet would run as a formula gets an apostrophe.
function csvCell(value) {
  const text = `${value}`;
  return `"${(/^'*(\s*[=+\-@]|[\t\r\n])/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function download(fileName) {
  const records = decisions.all().sort((one, other) => one.time - other.time);
  const rows = records.map((record) =>
    content.columns.map((name) => (name === "format" ? content.format : record[name])),
  );
  const text = [content.columns, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // the mark tells Excel it is UTF-8
  link.download = fileName;
  link.click();
  decisions.setDownloaded(true);
}
