package typealias Bytes = [UInt8]

extension Array where Element == UInt8 {
    /// Nil unless `hex` is an even number of hex digits, in either case.
    package init?(hex: some StringProtocol) {
        self.init()
        var high: UInt8?
        for digit in hex.utf8 {
            guard digit < 0x80, let value = Character(Unicode.Scalar(digit)).hexDigitValue else { return nil }
            if let first = high { append(first << 4 | UInt8(value)) }
            high = high == nil ? UInt8(value) : nil
        }
        guard high == nil else { return nil }
    }

    package var hex: String {
        String(unsafeUninitializedCapacity: count * 2) { text in
            for (index, byte) in enumerated() {
                for (offset, nibble) in [byte >> 4, byte & 15].enumerated() {
                    text[index * 2 + offset] = nibble + (nibble < 10 ? 48 : 87)
                }
            }
            return count * 2
        }
    }

    @inlinable package mutating func append<Value: FixedWidthInteger>(bigEndian value: Value) {
        Swift.withUnsafeBytes(of: value.bigEndian) { append(contentsOf: $0) }
    }

    /// Unsigned LEB128: seven bits a byte, lowest first.
    package mutating func append(varint value: UInt64) {
        var rest = value
        while rest >= 0x80 {
            append(UInt8(truncatingIfNeeded: rest) | 0x80)
            rest >>= 7
        }
        append(UInt8(rest))
    }

    /// The bytes behind their length as a varint.
    package mutating func append(sized bytes: Bytes) {
        append(varint: UInt64(bytes.count))
        append(contentsOf: bytes)
    }
}

/// Bytes that do not follow their format. It says no more, because the bytes may be secret.
package struct Malformed: Error, Equatable {
    package init() {}
}

/// Reads untrusted bytes from front to back, and throws where indexing would trap.
package struct ByteReader {
    private let bytes: Bytes
    private var position = 0
    private var end: Int

    package init(_ bytes: Bytes) { (self.bytes, end) = (bytes, bytes.count) }

    package var remaining: Int { end - position }
    package var isAtEnd: Bool { remaining == 0 }

    package mutating func byte() throws(Malformed) -> UInt8 {
        guard remaining > 0 else { throw Malformed() }
        position += 1
        return bytes[position - 1]
    }

    package mutating func take(_ count: Int) throws(Malformed) -> Bytes {
        guard count >= 0, count <= remaining else { throw Malformed() }
        position += count
        return Bytes(bytes[position - count..<position])
    }

    package mutating func rest() -> Bytes {
        defer { position = end }
        return Bytes(bytes[position..<end])
    }

    @inlinable package mutating func bigEndian<Value: FixedWidthInteger & UnsignedInteger>(
        _: Value.Type = Value.self
    ) throws(Malformed) -> Value {
        Value(truncatingIfNeeded: try number(size: MemoryLayout<Value>.size))
    }

    package mutating func number(size: Int) throws(Malformed) -> UInt64 {
        var value: UInt64 = 0
        for _ in 0..<size { value = value << 8 | UInt64(try byte()) }
        return value
    }

    /// Whether all that is left is zeros.
    package var isOnlyPadding: Bool { bytes[position..<end].reduce(0, |) == 0 }

    /// At most eight bytes, so below 2^56: sums of a few such numbers cannot overflow.
    package mutating func varint() throws(Malformed) -> UInt64 {
        var value: UInt64 = 0
        for shift in stride(from: 0, to: 56, by: 7) {
            let next = try byte()
            value |= UInt64(next & 0x7f) << UInt64(shift)
            if next < 0x80 { return value }
        }
        throw Malformed()
    }

    /// A reader for the next sized run, which is not copied.
    package mutating func part() throws(Malformed) -> ByteReader {
        let count = Int(clamping: try varint())
        guard count <= remaining else { throw Malformed() }
        var part = self
        position += count
        part.end = position
        return part
    }

    package mutating func sized() throws(Malformed) -> Bytes { try take(Int(clamping: try varint())) }
}
