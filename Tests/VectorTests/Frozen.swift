import Basics
import Foundation
import Primitives
import Testing
import Wire

/// The files in `Vectors/`. A failure here means that a format has changed: fix the code, never the file.
enum Frozen {
    static let directory = Files.parent(of: Files.parent(of: Files.parent(of: #filePath))) + "/Vectors"

    static func load<Value: Decodable>(_ name: String, as _: Value.Type = Value.self) throws -> Value {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        return try decoder.decode(Value.self, from: Data(Files.read("\(directory)/\(name).json", limit: 1 << 20)))
    }

    static func list<Value: Decodable>(_ name: String, of _: Value.Type, count: Int) throws -> [Value] {
        let values: [Value] = try load(name)
        #expect(values.count == count)
        return values
    }
}

struct Hex: Decodable {
    let bytes: Bytes

    init(from decoder: any Decoder) throws {
        let text = try String(from: decoder)
        bytes = try #require(Bytes(hex: text))
    }

    var secret: Secret { Secret(copying: bytes) }
    var keyPair: X25519 { X25519(privateKey: secret) }
    var number: UInt64 { bytes.reduce(0) { $0 << 8 | UInt64($1) } }
}

enum Side: String, Decodable {
    case inviter, joiner

    var role: Role { self == .inviter ? .inviter : .joiner }
}

/// Gives out a vector's private inputs in turn, and records an issue unless exactly those are asked for.
final class Scripted: Entropy {
    private var values: ArraySlice<Bytes>

    init(_ values: Hex?...) { self.values = values.compactMap { $0?.bytes }[...] }

    deinit { if !values.isEmpty { Issue.record("a private input was not used") } }

    func fill(_ buffer: UnsafeMutablePointer<UInt8>, count: Int) {
        guard let value = values.popFirst(), value.count == count else {
            Issue.record("the vector has no \(count) random bytes at this point")
            return
        }
        buffer.update(from: value, count: count)
    }
}
