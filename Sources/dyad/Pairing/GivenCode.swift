import API
import Basics
import Wire

/// What `join` and `move send` are given.
enum GivenCode {
    case long(PairingCode)
    case short(ShortCode)

    enum Problem: Error {
        case long(PrintedCodeError)
        case short(ShortCodeError)

        var failure: Failure {
            switch self {
            case .long(let error): error.failure
            case .short(let error): error.failure
            }
        }

        /// Whether more text, or a correction, could make a code of it.
        var isSlip: Bool {
            switch self {
            case .long(let error): error <= .mistyped
            case .short(let error): error != .tooLong
            }
        }
    }

    init(findingIn text: String) throws(Problem) {
        if ShortCode.appears(in: text) {
            do { self = .short(try ShortCode(findingIn: text)) } catch { throw .short(error) }
        } else {
            do { self = .long(try PairingCode(findingIn: text)) } catch { throw .long(error) }
        }
    }

    var text: String {
        switch self {
        case .long(let code): code.text
        case .short(let code): code.text
        }
    }

    var isShort: Bool {
        if case .short = self { true } else { false }
    }

    /// Whether nothing that follows `text` could change what it says. A long code states its own length. Words may be
    /// the prose before a long code, or lack the end of their relay, unless they are a finished line as `invite` prints it.
    func isWhole(in text: String) -> Bool {
        guard case .short(let code) = self else { return true }
        return text.utf8.last == 10 && text.lowercased().contains(code.words.joined(separator: "-"))
    }
}
