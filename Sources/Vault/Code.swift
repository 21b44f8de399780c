import Basics
import Primitives

/// What opens a vault, in the one form that is hashed however it was typed or saved.
package struct Code {
    package enum Kind: String, CaseIterable, Sendable { case password, pin, pattern }

    package static let lengthLimit = 1024

    package let kind: Kind
    private let text: String

    /// Nothing is refused here, since hidden mode must treat every code alike.
    package init(_ typed: String, kind: Kind) {
        self.kind = kind
        if kind == .password {
            var line = typed[...]
            while line.last?.isWhitespace == true { line.removeLast() }
            text = String(line)
        } else {
            text = typed.filter { !$0.isWhitespace && !"-,".contains($0) }.map {
                $0.wholeNumberValue.map(String.init) ?? String($0)
            }.joined()
        }
    }

    /// For a code that is being set.
    package func checkStrength() throws(Failure) {
        let digits = text.compactMap(\.wholeNumberValue)
        let rule: String? =
            switch kind {
            case .password:
                (8...Self.lengthLimit).contains(text.count) && !text.contains(where: \.isNewline)
                    ? nil : "a password is one line of 8 to \(Self.lengthLimit) characters"
            case .pin: digits.count == text.count && (4...12).contains(digits.count) ? nil : "a PIN has 4 to 12 digits"
            case .pattern:
                // Going straight along the keys, as in 123456, is no turn.
                digits.count == text.count && digits.count >= 6 && Set(digits).count == digits.count
                    && !digits.contains(0)
                    && Set(zip(digits, digits.dropFirst()).map(-)).count > 1
                    ? nil
                    : "a pattern joins six or more different dots of a keypad, 1 to 9, and does not just run along them"
            }
        if let rule { throw Failure(.usage, "weak-code", rule, remedy: "choose another, or another --type") }
    }

    var secret: Secret { Secret(copying: kind.rawValue.utf8 + [0] + text.composed) }
}

/// How much a guess costs.
package struct Stretching: Sendable {
    let memory: Int
    /// What calibration aims for.
    let time: Duration
    /// A phrase must work on any machine, so its passes are fixed.
    let phrasePasses: Int
    /// After Argon2id a sign-in always takes this long, which hides what it then did.
    let settling: Duration

    package init(memory: Int, time: Duration, phrasePasses: Int, settling: Duration) {
        (self.memory, self.time, self.phrasePasses, self.settling) = (memory, time, phrasePasses, settling)
    }

    package static let standard = Self(
        memory: 64 << 20, time: .milliseconds(700), phrasePasses: 16, settling: .milliseconds(250))

    /// By processor time, so that a busy moment cannot make it cheap for good.
    func calibrate() throws(Failure) -> Int {
        func cost(_ passes: Int) throws(Failure) -> Int64 {
            let start = System.processorTime
            _ = try Argon2.key(
                from: Secret(copying: [0]), salt: Bytes(repeating: 0, count: 16), passes: passes, memory: memory)
            return System.processorTime - start
        }
        // The first pass also pays for getting the memory.
        let (one, five) = (try cost(1), try cost(5))
        return max(3, 1 + Int((time.milliseconds - one) * 4 / max(4, five - one)))
    }
}
