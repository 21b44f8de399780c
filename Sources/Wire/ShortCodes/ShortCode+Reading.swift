import Basics

/// Why text gave no short code. No case holds a word, since an error may be logged.
package enum ShortCodeError: Error, Equatable {
    case missing
    case wordCount(Int)
    /// Their places among the four, from 0.
    case unknownWords([Int])
    case checksum
    case badRelay
    /// More than one set of four words could be meant.
    case ambiguous
    case tooLong
}

extension ShortCode {
    /// Reads the words as people type them, alone or in a sentence.
    ///
    /// Only the shape of the text says which words are meant. The checksum has five bits, so it would often approve of
    /// a wrong reading, and that can spend one of the code's three guesses.
    package init(findingIn text: String) throws(ShortCodeError) {
        guard text.utf8.count <= PairingCode.pasteLimit else { throw .tooLong }
        let typed = TypedWords(text)
        let runs = typed.likeliestRuns
        guard let run = runs.first else { throw .missing }
        guard runs.allSatisfy({ $0.map(\.index) == run.map(\.index) }) else { throw .ambiguous }
        guard run.count == Self.wordCount else {
            throw run.count > Self.wordCount && run.count < typed.words.count ? .ambiguous : .wordCount(run.count)
        }
        let unknown = run.enumerated().filter { $0.element.index == nil }.map(\.offset)
        guard unknown.isEmpty else { throw .unknownWords(unknown) }

        var relays: Set<RelayAddress> = []
        for range in runs.compactMap({ $0.last?.relay }) { relays.insert(try Self.relay(at: typed.text(in: range))) }
        guard relays.count <= 1 else { throw .ambiguous }
        guard let code = Self(indices: run.compactMap(\.index), relay: relays.first) else { throw .checksum }
        guard !typed.hasRival(of: run) else { throw .ambiguous }
        self = code
    }

    /// Whether the text is meant as a short code, right or wrong. One that holds a pairing code or a send key, even a
    /// damaged one, is not.
    package static func appears(in text: String) -> Bool {
        guard text.utf8.count <= PairingCode.pasteLimit else { return false }
        let typed = TypedWords(text)
        let runs = typed.likeliestRuns
        guard !runs.isEmpty else { return false }
        // A relay may well be called dyad1.example, which reads as the start of a pairing code.
        var rest = typed.scalars
        for range in runs.compactMap({ $0.last?.relay }) {
            for place in range { rest[place] = " " }
        }
        do {
            _ = try PairingCode(findingIn: String(String.UnicodeScalarView(rest)))
            return false
        } catch {
            return error == .missing
        }
    }

    /// Where the first unknown word of the short code stands among the text's scalars, for a prompt to point at.
    package static func firstUnknownWord(in text: String) -> Range<Int>? {
        TypedWords(text).likeliestRuns.first?.first { $0.index == nil }?.range
    }

    /// A pin or a token is refused, since a short code has no room for one, and it must not be dropped in silence.
    private static func relay(at location: String) throws(ShortCodeError) -> RelayAddress {
        let address = location.lowercased().hasPrefix("https://") ? location : "https://" + location
        guard !location.contains("#"), let relay = try? RelayAddress(address) else { throw .badRelay }
        return relay
    }
}

extension TypedWords {
    fileprivate typealias Run = ArraySlice<Word>

    /// In a longer text, four words of the list in a row are most likely prose.
    private static let sentenceLimit = 60

    /// The runs of words that have the most evident shape of any in the text.
    fileprivate var likeliestRuns: [Run] {
        let size = ShortCode.wordCount
        let hyphenated = (runs { $0 == .hyphen } + runs { $0 == .dash }).filter(Self.isMostlyKnown)
        let addressed = hyphenated.filter { $0.last?.relay != nil }
        let phrases = runs(joinedBy: \.joins)
        var shapes = [
            addressed.filter { $0.count == size },
            addressed.filter { $0.count > size },
            hyphenated.filter { $0.count == size } + phrases.compactMap(Self.wordsBeforeRelay),
            addressed,
            words.count == size && Self.knownCount(words[...]) >= size / 2 ? [words[...]] : [],
        ]
        if words.count <= Self.sentenceLimit {
            let introduced = phrases.filter { $0.count == size && $0.first?.gap == .opening }
            shapes += [
                hyphenated.filter { $0.count > size },
                introduced.filter(Self.isMostlyKnown),
                phrases.flatMap { $0.split { $0.index == nil } }.filter { $0.count >= size },
                words.count <= size + 1 && Self.isMostlyKnown(words[...]) ? [words[...]] : [],
            ]
        }
        return shapes.first { !$0.isEmpty } ?? []
    }

    /// Whether the same words, shifted by a place or more, pass the checksum too. If that were the true code, this run's
    /// nameplate would show the relay a part of its password.
    fileprivate func hasRival(of run: Run) -> Bool {
        guard run.dropFirst().contains(where: { $0.gap == .space }) else { return false }
        let size = ShortCode.wordCount
        let starts = (run.startIndex - size + 1..<run.endIndex).filter { $0 >= 0 && $0 != run.startIndex }
        return starts.contains { start in
            let rival = words[start...].prefix(size)
            let indices = rival.compactMap(\.index)
            return indices.count == size && rival.dropFirst().allSatisfy(\.gap.joins)
                && rival.dropLast().allSatisfy { $0.relay == nil } && ShortCode(indices: indices, relay: nil) != nil
        }
    }

    /// The longest runs whose gaps are all of one sort. A relay ends a run.
    private func runs(joinedBy joins: (Gap) -> Bool) -> [Run] {
        let starts = words.indices.filter { $0 == 0 || !joins(words[$0].gap) || words[$0 - 1].relay != nil }
        return zip(starts, starts.dropFirst() + [words.count]).map { words[$0..<$1] }
    }

    /// The last four words of a phrase that ends in a relay, unless a hyphen ties the first of them to another.
    private static func wordsBeforeRelay(in phrase: Run) -> Run? {
        let run = phrase.suffix(ShortCode.wordCount)
        let isTied = phrase.count > run.count && run.first?.gap == .hyphen
        guard run.count == ShortCode.wordCount, run.last?.relay != nil, !isTied, isMostlyKnown(run) else { return nil }
        return run
    }

    private static func knownCount(_ run: Run) -> Int { run.count { $0.index != nil } }

    /// At least three words of the list, and at most one other.
    private static func isMostlyKnown(_ run: Run) -> Bool {
        knownCount(run) >= max(ShortCode.wordCount - 1, run.count - 1)
    }
}
