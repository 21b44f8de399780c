import Basics
import Glibc
import Net

do throws(Failure) {
    try System.harden()
    let isTakingOver = System.words.first == Bytes(Greeting.command.utf8)
    let predecessor = isTakingOver ? try Predecessor() : nil
    let words = Array(System.words.dropFirst(isTakingOver ? 1 : 0))
    let arguments = try Arguments(words, options: Settings.options, command: "dyad-relay")
    if arguments.has("help") {
        Descriptor.output.say(Settings.help)
    } else if arguments.has("version") {
        Descriptor.output.say("dyad-relay \(dyadVersion)")
    } else if let text = try Documentation.answer(to: arguments) {
        try Descriptor.output.write(Bytes(text.utf8))
    } else if arguments.operands.first == Bytes(UpgradeCommand.name.utf8) {
        let isUpToDate = try UpgradeCommand(arguments).run()
        if !isUpToDate { exit(Failure.Status.failed.rawValue) }
    } else {
        let isCounting = TLSContext.countMemory()
        if !isCounting {
            Descriptor.error.say(
                "dyad-relay: warning: this OpenSSL cannot count its memory, so the metrics show too little of it")
        }
        TLSContext.initializeLibrary()
        System.raiseDescriptorLimit()
        let settings = try Settings(arguments)
        if settings.isHealthCheck {
            try HealthCheck(settings).run()
        } else {
            try Server(settings, words: words, after: predecessor).run()
        }
    }
} catch {
    Descriptor.error.say("dyad-relay: \(error)")
    exit(error.status.rawValue)
}
