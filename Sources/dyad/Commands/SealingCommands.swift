extension Command {
    static let sealingCommands: [Command] = []
}
