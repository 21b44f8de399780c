import Basics

/// The small text files that an operator gives the relay: tokens, keys, certificates and the waker's address.
enum SavedText {
    /// `-` is standard input. `option` is the one that names such a file.
    static func read(_ path: String, for option: String) throws(Failure) -> Bytes {
        // Docker makes a directory when it is asked to mount a file that is missing.
        guard !path.isEmpty, !Files.exists(path + "/.") || path == "-" else {
            throw .usage(
                path.isEmpty ? "\(option) names no file" : "\(path.visible()) is a directory",
                remedy: "give \(option) the path of a file")
        }
        return try InputFile.read(path, for: option, limit: Limits.fileSize)
    }
}

extension Bytes {
    /// The lines that are not blank, trimmed, whatever editor saved them.
    var savedLines: [String] { numberedLines.map(\.text) }

    /// The same, with the numbers that an editor shows.
    var numberedLines: [(number: Int, text: String)] {
        String(savedText: self).split(omittingEmptySubsequences: false, whereSeparator: \.isNewline).enumerated()
            .map { (number: $0.offset + 1, text: String($0.element).trimmed) }.filter { !$0.text.isEmpty }
    }
}
