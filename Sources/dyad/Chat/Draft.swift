/// What is being typed, on either side of the cursor.
struct Draft {
    private var before = ""
    private var after = ""
    /// Pasted text is never run as a command, whatever it starts with.
    private var startsWithPaste = false

    var text: String { before + after }
    var isEmpty: Bool { before.isEmpty && after.isEmpty }
    var isCommand: Bool { !startsWithPaste && text.hasPrefix("/") && !text.hasPrefix("//") }
    /// A doubled slash stands for one.
    var message: String { !startsWithPaste && text.hasPrefix("//") ? String(text.dropFirst()) : text }

    mutating func edit(_ key: Key) {
        switch key {
        case .text(let text), .paste(let text):
            if before.isEmpty { startsWithPaste = key == .paste(text) }
            before += text
        case .newline: before += "\n"
        case .backspace: _ = before.popLast()
        case .delete, .deleteOrQuit: after = String(after.dropFirst())
        case .left: moveLeft(1)
        case .right: moveRight(1)
        case .wordLeft: moveLeft(Self.wordLength(before.reversed()))
        case .wordRight: moveRight(Self.wordLength(after))
        case .home: (before, after) = ("", text)
        case .end: (before, after) = (text, "")
        case .deleteWord: before.removeLast(Self.wordLength(before.reversed()))
        case .deleteToStart: before = ""
        case .deleteToEnd: after = ""
        default: break
        }
    }

    /// At most `height` rows around the cursor, and the cursor's place in them.
    func layout(columns: Int, height: Int) -> (rows: [String], row: Int, column: Int) {
        // Only what could be on screen is laid out, however long the paste was.
        let (head, tail) = (String(before.suffix(16384)), after.prefix(16384))
        let rows = (head + tail + (after.isEmpty ? " " : "")).wrapped(to: columns, atSpaces: false)
        let upToCursor = (head + " ").wrapped(to: columns, atSpaces: false)
        let top = max(0, upToCursor.count - height)
        return (
            Array(rows.dropFirst(top).prefix(height)), upToCursor.count - 1 - top, (upToCursor.last?.width ?? 1) - 1
        )
    }

    private mutating func moveLeft(_ count: Int) {
        (before, after) = (String(before.dropLast(count)), before.suffix(count) + after)
    }
    private mutating func moveRight(_ count: Int) {
        (before, after) = (before + after.prefix(count), String(after.dropFirst(count)))
    }

    private static func wordLength(_ text: some Collection<Character>) -> Int {
        let spaces = text.prefix(while: \.isWhitespace).count
        return spaces + text.dropFirst(spaces).prefix { !$0.isWhitespace }.count
    }
}
