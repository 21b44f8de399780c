import Basics
import Support
import Vault
import Wire

extension Target {
    /// Pairing codes, short codes, the SAS and recovery phrases.
    static let codes = Self("codes", [pastedCodes, typedWords, codeBodies, shortStrings, phrases])
}

func dressed(_ code: Bytes) -> [Bytes] {
    let (start, rest) = (code.prefix(50).map(\.self).text, code.dropFirst(50).map(\.self).text)
    return [
        start + rest, "12:03 <ana> run \(start)\r\n12:03 <ana> \(rest)", "<p>\(start)=\n<br>&gt;=20%20\\n\(rest)</p>",
        "\u{1b}[1m\(start)\u{1b}(B\nfile:2:\(rest)ﬁｘ".replacing("\u{1b}[1m", with: "file:1:\u{1b}[1m"),
    ].map(\.bytes)
}

private let pastedCodes = Parser("pasted codes", seeds: try Vectors.texts("code", "text").prefix(2).flatMap(dressed)) {
    input in
    let code = try PairingCode(findingIn: String(savedText: input))
    try require((try? PairingCode(findingIn: code.text)) == code, "a code that was found is found again")
}

private let typedWords = Parser(
    "typed words",
    seeds: [RelayAddress?.none, try RelayAddress("https://[::1]:8443/a")].flatMap { relay -> [Bytes] in
        let code = ShortCode(drawingFrom: SeededEntropy(1), relay: relay)
        let said = code.words.map { $0.prefix(4).uppercased() }.joined(separator: ", ")
        return [code.text, "use \u{1b}[1m“\(code.text)”—now", "It is: \(said) at a.example."].map(\.bytes)
    }
) { input in
    let text = String(savedText: input)
    let place = ShortCode.firstUnknownWord(in: text)
    try require(place?.upperBound ?? 0 <= text.unicodeScalars.count, "an unknown word is inside the text")
    let isLong = (try? PairingCode(findingIn: text)) != nil
    try require(!isLong || !ShortCode.appears(in: text), "a long code is never taken for words")
    let code = try ShortCode(findingIn: text)
    try require(place == nil, "a code that was found has no unknown word")
    try require((try? ShortCode(findingIn: code.text)) == code, "a short code that was found is found again")
}

/// The input lacks the length and the checksum, which no fuzzer would hit.
private let codeBodies = Parser(
    "code bodies", seeds: try Vectors.hex("code", "bytes").map { Bytes($0.dropFirst(2).dropLast(5)) }
) { input in
    var bytes = Bytes()
    bytes.append(bigEndian: UInt16(clamping: input.count + 7))
    bytes += input
    bytes += PairingCode.checksum(bytes)
    let code = try PairingCode(bytes: bytes)
    try require(code.bytes == bytes, "a code has one spelling")
    try require((try? PairingCode(findingIn: code.text.lowercased())) == code, "every valid code can be pasted")
}

private let shortStrings = Parser("SAS", seeds: try Vectors.texts("sas", "text", "words")) { input in
    let sas = try accepted(SAS(typed: input.text))
    try require(SAS(typed: sas.description) == sas && SAS(typed: sas.words) == sas, "both forms read back the same")
}

private let phrases = Parser(
    "phrases", seeds: [Phrase.words(for: Bytes(1...16)).joined(separator: " ").bytes, "a phrase of my öwn".bytes]
) { input in
    for kind in Passcode.Kind.allCases {
        try? Passcode(input.text, kind: kind).checkForm()
        try? Passcode(input.text, kind: kind).checkStrength()
    }
    _ = try Phrase(input.text)
}
