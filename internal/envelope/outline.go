package envelope

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDepth is several times that of the deepest event, which is a fact about an object.
const maxDepth = 64

// asUTF8 follows a byte-order mark. Windows PowerShell redirects into UTF-16.
func asUTF8(body []byte) ([]byte, error) {
	if bytes.HasPrefix(body, []byte("{")) {
		return body, nil // This spares nearly every event a copy.
	}
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	return body, err
}

// checkOutline refuses what the CloudEvents library would settle by guessing: an attribute that is given
// twice, and data in both forms. It also bounds the nesting, and returns the id that the event claims.
// What is no JSON object at all is left to [parse].
func checkOutline(body []byte) (id string, flaw error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), anyBytes, jsontext.AllowDuplicateNames(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return "", nil
	}
	seen := map[string]bool{}
	for name := ""; decoder.StackDepth() > 0; {
		_, read := decoder.StackIndex(1)
		outermost := decoder.StackDepth() == 1
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return id, flaw
		case decoder.StackDepth() > maxDepth:
			return id, fmt.Errorf("the event is nested more than %d deep", maxDepth)
		case !outermost || token.Kind() != '"':
		case read%2 == 0:
			if name = strings.TrimSuffix(strings.ToLower(token.String()), "_base64"); seen[name] {
				flaw = cmp.Or(flaw, fmt.Errorf("%.80q is given twice: keep one", name))
			}
			seen[name] = true
		case name == "id":
			id = token.String()
		}
	}
	if bytes.HasPrefix(bytes.TrimLeft(body[decoder.InputOffset():], " \t\r\n,\ufeff"), []byte("{")) {
		return id, errors.New("the message holds several events: send each in a message of its own")
	}
	return id, flaw
}
