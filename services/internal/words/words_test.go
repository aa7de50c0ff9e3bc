package words

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCount(t *testing.T) {
	assert.Equal(t, "0 tablets", Count(0, "tablet"))
	assert.Equal(t, "1 copy", Count(1, "copy"))
	assert.Equal(t, "2 copies", Count(2, "copy"))
}

func TestFirst(t *testing.T) {
	assert.Empty(t, First(2, nil))
	assert.Equal(t, "a, b", First(2, []string{"a", "b"}))
	assert.Equal(t, "a, b and 1 more", First(2, []string{"a", "b", "c"}))
}
