package mask

import (
	"slices"
	"strings"
)

// secretFlag is a program's flag that takes a secret and does not say so.
type secretFlag struct {
	names []string
	// glued flags take their value with no space, and mean something else without one.
	glued bool
	// after is what ends the harmless start of the value, as the colon does in USER:PASSWORD.
	after string
}

// secretFlags go by a word of the command.
var secretFlags = map[string]secretFlag{
	"curl":      {names: []string{"-u", "--user", "--proxy-user"}, after: ":"},
	"generic":   {names: []string{"--from-literal"}, after: "="}, // kubectl create secret generic
	"login":     {names: []string{"-p"}},
	"mariadb":   {names: []string{"-p"}, glued: true},
	"mongodump": {names: []string{"-p"}},
	"mongosh":   {names: []string{"-p"}},
	"mysql":     {names: []string{"-p"}, glued: true},
	"mysqldump": {names: []string{"-p"}, glued: true},
	"redis-cli": {names: []string{"-a"}},
	"sqlcmd":    {names: []string{"-P"}},
	"sshpass":   {names: []string{"-p"}},
}

// commandLine follows the arguments of a command.
type commandLine struct {
	flag     secretFlag
	previous string
}

// next gives the place of the next argument.
func (c *commandLine) next(names nameCache, argument string) place {
	previous := c.previous
	if at := c.ofProgram(argument); at.secrecy > innocent {
		return at
	}
	if name, _, found := strings.Cut(argument, "="); found && isFlag(name) {
		if s := names.ofVariable(name); s > innocent {
			return place{secrecy: s, offset: len(name) + 1}
		}
	}
	if isFlag(previous) && !isFlag(argument) {
		return place{secrecy: names.ofVariable(previous)}
	}
	return place{}
}

// ofProgram gives the place of the next argument, as far as secretFlags tell it.
func (c *commandLine) ofProgram(argument string) place {
	previous := c.previous
	c.previous = argument
	offset := -1
	if slices.Contains(c.flag.names, previous) && !c.flag.glued && !isFlag(argument) {
		offset = 0
	}
	for _, name := range c.flag.names {
		if len(argument) > len(name) && (c.flag.glued && strings.HasPrefix(argument, name) || strings.HasPrefix(argument, name+"=")) {
			offset = len(argument) - len(strings.TrimPrefix(argument[len(name):], "="))
		}
	}
	if offset >= 0 {
		if harmless := strings.Index(argument[offset:], c.flag.after); harmless >= 0 {
			at := place{secrecy: certain, offset: offset + harmless + len(c.flag.after)}
			if c.flag.after == "" {
				c.flag = secretFlag{} // A second -p is another program's, as ssh's port after sshpass.
			}
			return at
		}
	}
	if flag, known := secretFlags[argument[strings.LastIndexByte(argument, '/')+1:]]; known {
		c.flag = flag
	}
	return place{}
}

func isFlag(argument string) bool {
	return len(argument) > 1 && argument[0] == '-' && consistsOf(argument, isNameByte) && !looksRandom(argument)
}
