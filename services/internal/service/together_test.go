package service_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/service"
)

func TestCallsAreMadeTogetherUnlessAnOrderIsGiven(t *testing.T) {
	meeting, met := make(chan bool), false
	service.Env{}.Together(func() { met = <-meeting }, func() { meeting <- true })
	require.True(t, met)

	var made string
	ordered := service.Env{Order: func(int) []int { return []int{1, 0} }}
	ordered.Together(func() { made += "a" }, func() { made += "b" })
	require.Equal(t, "ba", made)
}
