package service

import "github.com/spf13/cobra"

// Helped is a [Service] that has a part of its work done in other pods, by a hidden command of the same binary.
type Helped interface {
	Helper() *cobra.Command
}

// Optional is a [Service] that an installation may do without.
type Optional interface {
	Optional()
}
