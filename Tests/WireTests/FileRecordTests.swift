import Basics
import Simulation
import Testing
import Wire

@Suite struct FileRecordTests {
    @Test func everyRecordRoundTripsAndKeepsItsBytes() throws {
        let digest = Bytes(repeating: 9, count: 32)
        let records: [FileRecord] = [
            .offer(id: 1, size: 2, name: "a"), .accept(run: 3, offset: 4, offer: 1, digest: digest),
            .start(run: 3, offset: 4),
            .chunk(run: 3, offset: 4, data: [5]), .end(run: 3, digest: digest), .close(run: 3, .diskFull),
            .withdraw(id: 1, .sourceChanged),
        ]
        #expect(try records.map { try FileRecord($0.encoded) } == records)
        #expect(records.map { $0.encoded[0] } == [2, 3, 4, 5, 6, 7, 8])
        #expect(records[0].encoded.hex == "02" + "0000000000000001" + "0000000000000002" + "61")
    }

    @Test(arguments: [
        ("../../etc/passwd", "passwd"), ("/", "file"), ("..", "file"), ("a/..", "file"), (". .hidden", "hidden"),
        ("C:\\x\\y.txt", "y.txt"),
        ("\u{200b}.x", "_.x"), ("a\u{0}b", "a_b"), ("a/\u{301}b", "\u{301}b"), ("photo 👩‍💻.jpg", "photo 👩‍💻.jpg"),
    ])
    func anOfferedNameBecomesABaseName(offered: String, expected: String) {
        #expect(FileRecord.safeName(offered) == expected)
    }

    @Test func noNameIsUnsafe() {
        let dice = SeededEntropy(1)
        for _ in 0..<1000 {
            let parts = (0..<dice.pick([2, 6, 300])).map { _ in
                dice.pick([".", "-", " ", "\u{1b}", "\u{301}", "\u{200d}", "\u{202e}", "漢", "a"])
            }
            let name = FileRecord.safeName(dice.pick(["", "/", "../"]) + parts.joined())
            #expect(
                (1...230).contains(name.utf8.count) && name.visible() == name && !name.utf8.contains(47)
                    && ![45, 46].contains(name.utf8.first))
        }
    }
}
