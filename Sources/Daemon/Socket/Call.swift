import Basics
import Control
import Conversation
import Wire

/// One request. It is answered once, now or later.
final class Call {
    let method: String
    let params: JSON
    let client: Client
    private var respond: ((Result<JSON, Failure>) -> Void)?

    init(method: String, params: JSON, client: Client, respond: @escaping (Result<JSON, Failure>) -> Void) {
        (self.method, self.params, self.client, self.respond) = (method, params, client, respond)
    }

    /// Whether anyone is still waiting for the answer.
    var isOpen: Bool { respond != nil && !client.isClosed }

    func succeed(_ result: JSON) { respond.take()?(.success(result)) }
    func fail(_ failure: Failure) { respond.take()?(.failure(failure)) }

    func string(_ key: String) throws(Failure) -> String {
        guard let value = params[key].string else { throw bad(key, "a string") }
        return value
    }

    func optionalString(_ key: String) throws(Failure) -> String? { params[key].isNull ? nil : try string(key) }

    func strings(_ key: String) throws(Failure) -> [String] {
        if params[key].isNull { return [] }
        let values = params[key].elements.compactMap(\.string)
        guard case .array(let elements) = params[key], elements.count == values.count else {
            throw bad(key, "a list of strings")
        }
        return values
    }

    func flag(_ key: String) throws(Failure) -> Bool {
        if params[key].isNull { return false }
        guard case .bool(let value) = params[key] else { throw bad(key, "true or false") }
        return value
    }

    func count(_ key: String) throws(Failure) -> Int? {
        if params[key].isNull { return nil }
        guard let value = params[key].integer, (0..<1 << 40).contains(value) else { throw bad(key, "a whole number") }
        return Int(value)
    }

    func absolutePath(_ key: String) throws(Failure) -> String {
        let path = try string(key)
        guard path.utf8.first == UInt8(ascii: "/"), !path.utf8.contains(0) else { throw bad(key, "an absolute path") }
        return path
    }

    func relays(_ key: String) throws(Failure) -> [RelayAddress] { try strings(key).map(RelayAddress.init) }

    func messageID(_ text: String) throws(Failure) -> MessageID {
        guard let id = MessageID(text) else {
            throw Failure(
                .usage, "bad-id", "'\(text.prefix(40))' is not a message id",
                remedy: "take it from 'dyad outbox' or 'dyad recv --peek'")
        }
        return id
    }

    func bad(_ key: String, _ expected: String) -> Failure {
        Failure(
            .usage, "bad-params", "'\(key)' of \(method) must be \(expected)",
            remedy: "pass parameters by name, in an object")
    }
}
