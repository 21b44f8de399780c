import Basics

/// What may stand at the cursor.
package enum Completion {
    case files
    case directories
    case words([(text: String, help: String)])

    package static var nothing: Self { .words([]) }
    package static func plain(_ words: [String]) -> Self { .words(words.map { ($0, "") }) }

    /// For the placeholders that mean the same in both programs.
    package init(placeholder: String) {
        switch placeholder {
        case "FILE", "PATH": self = .files
        case "DIR": self = .directories
        case "SHELL": self = .plain(Shell.allCases.map(\.rawValue))
        default: self = .nothing
        }
    }
}

/// A command line that is still being typed. Unlike `Arguments` it refuses nothing.
package struct PartialLine {
    /// Those before the cursor's word.
    package private(set) var operands: [String] = []
    package private(set) var values: [String: String] = [:]
    private var awaited: Option?
    private var areOptionsOver = false
    private let current: String
    private let options: [Option]

    /// The last word is the one at the cursor, and may be empty.
    package init(_ words: [String], options: [Option]) {
        (current, self.options) = (words.last ?? "", options)
        for word in words.dropLast() {
            if let option = awaited.take() {
                values[option.name] = word
            } else if areOptionsOver || !word.hasPrefix("-") || word == "-" {
                operands.append(word)
            } else if let (option, value) = assignment(in: word) {
                values[option.name] = value
            } else {
                areOptionsOver = word == "--"
                awaited = options.first { $0.spelling == word && $0.value != nil }
            }
        }
    }

    /// Completes an option itself, and asks for its value or for an operand.
    package func complete(value: (String) -> Completion, operand: () -> Completion) -> Completion {
        if let placeholder = awaited?.value { return value(placeholder) }
        guard !areOptionsOver, current.hasPrefix("-") else { return operand() }
        guard let option = assignment(in: current)?.option, let placeholder = option.value else {
            return .words(options.map { ($0.spelling, $0.help) })
        }
        let completion = value(placeholder)
        guard case .words(let words) = completion else { return completion }
        return .words(words.map { ("\(option.spelling)=\($0.text)", $0.help) })
    }

    private func assignment(in word: String) -> (option: Option, value: String)? {
        options.first { word.hasPrefix($0.spelling + "=") }.map { ($0, String(word.dropFirst($0.spelling.count + 1))) }
    }
}
