/// A Noise handshake as data (§7). One interpreter, `HandshakeState`, runs them all.
public struct HandshakePattern: Sendable {
    public enum Token: String, Sendable { case e, s, ee, es, se, ss, psk }

    public let name: String
    public let initiatorPreMessage: [Token]
    public let responderPreMessage: [Token]
    /// They alternate, and the initiator sends the first.
    public let messages: [[Token]]

    public init(
        name: String, initiatorPreMessage: [Token] = [], responderPreMessage: [Token] = [], messages: [[Token]]
    ) {
        self.name = name
        self.initiatorPreMessage = initiatorPreMessage
        self.responderPreMessage = responderPreMessage
        self.messages = messages
    }

    /// Noise §9. The PSK is mixed in before the initiator reveals who it is.
    public static let xxPSK2 = Self(
        name: "XXpsk2",
        messages: [
            [.e],  // ->
            [.e, .ee, .s, .es, .psk],  // <-
            [.s, .se],  // ->
        ])

    /// Noise §7.4 and §9. One message, to a responder whose key is known, from whoever has the PSK.
    package static let nPSK0 = Self(
        name: "Npsk0", responderPreMessage: [.s],
        messages: [
            [.psk, .e, .es]  // ->
        ])

    /// Any pattern of the specification, with its PSK modifiers (§9.4): `IK`, `X1N`, `NNpsk0+psk2`.
    public init?(named name: String) {
        let base = String(name.prefix { $0 != "p" })
        guard let row = Self.catalogue[base] else { return nil }
        var messages = row.split(separator: "|").map {
            $0.split(separator: " ").compactMap { Token(rawValue: String($0)) }
        }
        for modifier in name.dropFirst(base.count).split(separator: "+") {
            guard modifier.hasPrefix("psk"), let place = Int(modifier.dropFirst(3)),
                (0...messages.count).contains(place)
            else { return nil }
            if place == 0 { messages[0].insert(.psk, at: 0) } else { messages[place - 1].append(.psk) }
        }
        // The letters say whose static key is known beforehand (§7.4, §7.5).
        let letters = Array(base.filter(\.isLetter))
        self.init(
            name: name, initiatorPreMessage: letters[0] == "K" ? [.s] : [],
            responderPreMessage: letters.count == 1 || letters[1] == "K" ? [.s] : [], messages: messages)
    }

    var pskCount: Int { messages.joined().count { $0 == .psk } }

    func hasStaticKey(ofInitiator isInitiator: Bool) -> Bool {
        (isInitiator ? initiatorPreMessage : responderPreMessage).contains(.s)
            || messages.enumerated().contains { $0.offset.isMultiple(of: 2) == isInitiator && $0.element.contains(.s) }
    }

    /// The one-way (§7.4), fundamental (§7.5) and deferred (§18.1) patterns, with a bar between messages.
    private static let catalogue = [
        "N": "e es", "K": "e es ss", "X": "e es s ss",

        "NN": "e | e ee", "NK": "e es | e ee", "NX": "e | e ee s es",
        "KN": "e | e ee se", "KK": "e es ss | e ee se", "KX": "e | e ee se s es",
        "XN": "e | e ee | s se", "XK": "e es | e ee | s se", "XX": "e | e ee s es | s se",
        "IN": "e s | e ee se", "IK": "e es s ss | e ee se", "IX": "e s | e ee se s es",

        "NK1": "e | e ee es", "NX1": "e | e ee s | es",
        "X1N": "e | e ee | s | se",
        "X1K": "e es | e ee | s | se", "XK1": "e | e ee es | s se", "X1K1": "e | e ee es | s | se",
        "X1X": "e | e ee s es | s | se", "XX1": "e | e ee s | es s se", "X1X1": "e | e ee s | es s | se",
        "K1N": "e | e ee | se",
        "K1K": "e es | e ee | se", "KK1": "e | e ee se es", "K1K1": "e | e ee es | se",
        "K1X": "e | e ee s es | se", "KX1": "e | e ee se s | es", "K1X1": "e | e ee s | se es",
        "I1N": "e s | e ee | se",
        "I1K": "e es s | e ee | se", "IK1": "e s | e ee se es", "I1K1": "e s | e ee es | se",
        "I1X": "e s | e ee s es | se", "IX1": "e s | e ee se s | es", "I1X1": "e s | e ee s | se es",
    ]
}
