import Basics

extension Bytes {
    /// `varint count || ( varint gap || varint length )*`. They must be ascending and disjoint.
    package mutating func append(ranges: [Range<UInt64>]) {
        append(varint: UInt64(ranges.count))
        var end: UInt64 = 0
        for range in ranges {
            append(varint: range.lowerBound - end)
            append(varint: range.upperBound - range.lowerBound)
            end = range.upperBound
        }
    }
}

extension ByteReader {
    /// Up to `limit` ranges, each of which ends below 2^56.
    package mutating func ranges(limit: Int) throws(Malformed) -> [Range<UInt64>] {
        let count = try varint()
        guard count <= limit else { throw Malformed() }
        var ranges: [Range<UInt64>] = []
        for _ in 0..<count {
            let start = (ranges.last?.upperBound ?? 0) + (try varint())
            let end = start + (try varint())
            guard end < 1 << 56 else { throw Malformed() }
            ranges.append(start..<end)
        }
        return ranges
    }
}
