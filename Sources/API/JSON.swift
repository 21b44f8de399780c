import Basics

/// A JSON value. Objects keep their order, so output is stable.
package enum JSON: Sendable {
    case null
    case bool(Bool)
    case integer(Int64)
    case real(Double)
    case string(String)
    case array([JSON])
    case object([(key: String, value: JSON)])

    package init(_ value: Bool) { self = .bool(value) }
    package init(_ value: String?) { self = value.map(Self.string) ?? .null }
    package init(_ value: (some BinaryInteger)?) { self = value.map { .integer(Int64(clamping: $0)) } ?? .null }
    package init(_ values: [JSON]) { self = .array(values) }
    package init(_ values: [String]) { self = .array(values.map(Self.string)) }

    /// Null for a missing member, and for anything that is not an object.
    package subscript(key: String) -> JSON {
        get { member(key) ?? .null }
        set { self = .object(members.filter { $0.key != key } + [(key, newValue)]) }
    }

    /// Lengths are compared first, since comparing a long name that holds combining marks is slow.
    package func member(_ key: String) -> JSON? {
        members.first { $0.key.utf8.count == key.utf8.count && $0.key == key }?.value
    }

    package var members: [(key: String, value: JSON)] { if case .object(let members) = self { members } else { [] } }
    package var elements: [JSON] { if case .array(let elements) = self { elements } else { [] } }
    package var string: String? { if case .string(let value) = self { value } else { nil } }
    package var integer: Int64? { if case .integer(let value) = self { value } else { nil } }
    package var isTrue: Bool { if case .bool(true) = self { true } else { false } }
    package var isNull: Bool { if case .null = self { true } else { false } }
    /// The string, or nothing.
    package var text: String { string ?? "" }

    /// One line, with its line feed. Whatever could control a terminal is escaped, which changes no value.
    package var line: Bytes {
        var bytes = Bytes()
        write(to: &bytes)
        bytes.append(10)
        return bytes
    }

    private func write(to bytes: inout Bytes) {
        switch self {
        case .null: bytes += "null".utf8
        case .bool(let value): bytes += (value ? "true" : "false").utf8
        case .integer(let value): bytes += String(value).utf8
        case .real(let value): bytes += (value.isFinite ? String(value) : "null").utf8
        case .string(let value): Self.write(value, to: &bytes)
        case .array(let elements):
            bytes.append(UInt8(ascii: "["))
            for (index, element) in elements.enumerated() {
                if index > 0 { bytes.append(UInt8(ascii: ",")) }
                element.write(to: &bytes)
            }
            bytes.append(UInt8(ascii: "]"))
        case .object(let members):
            bytes.append(UInt8(ascii: "{"))
            for (index, member) in members.enumerated() {
                if index > 0 { bytes.append(UInt8(ascii: ",")) }
                Self.write(member.key, to: &bytes)
                bytes.append(UInt8(ascii: ":"))
                member.value.write(to: &bytes)
            }
            bytes.append(UInt8(ascii: "}"))
        }
    }

    private static func write(_ text: String, to bytes: inout Bytes) {
        bytes.append(0x22)
        var text = text
        let isPlain = text.withUTF8 { utf8 in
            utf8.allSatisfy { $0 >= 0x20 && $0 < 0x7f && $0 != 0x22 && $0 != 0x5c }
        }
        if isPlain {
            bytes += text.utf8
        } else {
            for scalar in text.unicodeScalars {
                switch scalar {
                case "\"", "\\": bytes += [0x5c, UInt8(scalar.value)]
                case "\n": bytes += "\\n".utf8
                case _ where scalar.controlsTerminals:
                    bytes += ("\\u" + [UInt8(scalar.value >> 8), UInt8(scalar.value & 255)].hex).utf8
                default: bytes += scalar.utf8
                }
            }
        }
        bytes.append(0x22)
    }
}

extension JSON: ExpressibleByDictionaryLiteral, ExpressibleByArrayLiteral, ExpressibleByStringInterpolation,
    ExpressibleByBooleanLiteral, ExpressibleByIntegerLiteral
{
    package init(dictionaryLiteral members: (String, JSON)...) { self = .object(members) }
    package init(arrayLiteral elements: JSON...) { self = .array(elements) }
    package init(stringLiteral value: String) { self = .string(value) }
    package init(booleanLiteral value: Bool) { self = .bool(value) }
    package init(integerLiteral value: Int64) { self = .integer(value) }
}
