// Packs files as a ZIP, without compression, since the service takes several files only so.

const UTF8_NAMES = 0x800;
const FIRST_DAY = 0x21;
const CRC_OF_BYTE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

const crc32 = (bytes) => ~bytes.reduce((crc, byte) => CRC_OF_BYTE[(crc ^ byte) & 0xff] ^ (crc >>> 8), ~0);
const u16 = (value) => [value & 0xff, (value >>> 8) & 0xff];
const u32 = (value) => [...u16(value), ...u16(value >>> 16)];

/** `files` are `[path, bytes]`. */
export function zipped(files) {
  const [contents, directory] = [[], []];
  let [offset, directorySize] = [0, 0];
  for (const [path, bytes] of files) {
    const name = new TextEncoder().encode(path);
    const facts = [
      [20, UTF8_NAMES, 0, 0, FIRST_DAY].flatMap(u16),
      [crc32(bytes), bytes.length, bytes.length].flatMap(u32),
      [name.length, 0].flatMap(u16),
    ].flat();
    const header = Uint8Array.from([...u32(0x04034b50), ...facts, ...name]);
    const entry = Uint8Array.from([
      ...u32(0x02014b50),
      ...u16(20),
      ...facts,
      ...Array(10).fill(0),
      ...u32(offset),
      ...name,
    ]);
    contents.push(header, bytes);
    directory.push(entry);
    offset += header.length + bytes.length;
    directorySize += entry.length;
  }
  const end = [
    u32(0x06054b50),
    [0, 0, files.length, files.length].flatMap(u16),
    u32(directorySize),
    u32(offset),
    u16(0),
  ];
  return new Blob([...contents, ...directory, Uint8Array.from(end.flat())]);
}
