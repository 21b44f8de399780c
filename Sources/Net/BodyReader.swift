import Basics

/// Finds a message's body in its input. Pieces are slices of the input, so nothing is copied or held.
package struct BodyReader {
    package enum Framing: Equatable {
        case length(Int)
        case chunked
        case untilClose
    }

    package let framing: Framing
    /// The body's bytes so far. Its limit is the caller's to set.
    package private(set) var count = 0
    private var chunks = ChunkedDecoder()

    package init(_ framing: Framing) { self.framing = framing }

    package var isDone: Bool { framing == .length(count) || chunks.isDone }

    /// The next piece; nil when the body is done or the input has run out. What follows the body stays in `input`.
    package mutating func read(from input: inout ArraySlice<UInt8>) throws(HTTPError) -> ArraySlice<UInt8>? {
        let piece =
            switch framing {
            case .length(let length): input.take(upTo: length - count)
            case .chunked: try chunks.read(from: &input)
            case .untilClose: input.take(upTo: .max)
            }
        count += piece?.count ?? 0
        return piece
    }
}

/// The chunked transfer coding (RFC 9112 §7.1). Extensions and trailers are skipped.
package struct ChunkedDecoder {
    private enum State {
        case size(digits: Int)
        case extensions
        case data
        case afterData
        case trailer(isEmpty: Bool)
        case done
    }

    /// For extensions and trailers together, over the whole body.
    package static let skippedLimit = 16 << 10
    private static let digitLimit = 16
    /// Far over any body's limit, and far from overflow.
    private static let chunkLimit = 1 << 48

    private var state = State.size(digits: 0)
    private var isAfterReturn = false
    private var remaining = 0
    private var skipped = 0

    package init() {}

    package var isDone: Bool { if case .done = state { true } else { false } }

    /// The next piece of data; nil when the body is done or the input has run out.
    package mutating func read(from input: inout ArraySlice<UInt8>) throws(HTTPError) -> ArraySlice<UInt8>? {
        while !isDone, let byte = input.first {
            if case .data = state {
                let piece = input.take(upTo: remaining)
                remaining -= piece?.count ?? 0
                if remaining == 0 { state = .afterData }
                return piece
            }
            input = input.dropFirst()
            if isAfterReturn {
                guard byte == .lineFeed else { throw .malformed }
                isAfterReturn = false
                try endLine()
            } else if byte == .carriageReturn {
                isAfterReturn = true
            } else {
                try continueLine(with: byte)
            }
        }
        return nil
    }

    private mutating func continueLine(with byte: UInt8) throws(HTTPError) {
        switch state {
        case .size(let digits):
            if let digit = byte.hexDigit, digits < Self.digitLimit, remaining < Self.chunkLimit {
                remaining = remaining * 16 + Int(digit)
                state = .size(digits: digits + 1)
            } else {
                guard digits > 0, byte == UInt8(ascii: ";") else { throw .malformed }
                state = .extensions
            }
        case .extensions, .trailer:
            skipped += 1
            guard byte.isFieldText, skipped <= Self.skippedLimit else { throw .malformed }
            if case .trailer = state { state = .trailer(isEmpty: false) }
        case .data, .afterData, .done:
            throw .malformed
        }
    }

    private mutating func endLine() throws(HTTPError) {
        switch state {
        case .size(digits: 0), .data, .done: throw .malformed
        case .size, .extensions: state = remaining > 0 ? .data : .trailer(isEmpty: true)
        case .afterData: state = .size(digits: 0)
        case .trailer(let isEmpty): state = isEmpty ? .done : .trailer(isEmpty: true)
        }
    }
}

extension ArraySlice<UInt8> {
    /// Removes and returns the first bytes; nil if that would be none.
    package mutating func take(upTo limit: Int) -> Self? {
        let piece = prefix(limit)
        self = dropFirst(piece.count)
        return piece.isEmpty ? nil : piece
    }
}
