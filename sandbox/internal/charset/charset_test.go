package charset

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/text/encoding/htmlindex"
)

func TestTextIsReadAsItWasWritten(t *testing.T) {
	for name, texts := range map[string][]string{
		"utf-8":        {"", "plain", "Müller", "城市", "one stray\x00NUL\n", "a\x00bc"},
		"windows-1252": {"Name;Ort\r\nMüller;Köln", "café", "it’s “so” – 5 €", "Größe;Übung", "São João;ação", "ÅSA;ÖL", "20 °C", "à Paris", "£12"},
		"macintosh":    {"Name,Ort\rMüller,Köln\r", "café,crème"},
		"windows-1250": {"Łódź;Wrocław;Gdańsk", "Dvořák;Plzeň;Těšín"},
		"windows-1254": {"İstanbul;Muğla;Eskişehir;Aydın"},
		"windows-1251": {"Имя;Город\nИван;Москва", "да"},
		"gbk":          {"姓名,城市\n张三,北京", "北京,3", "城市,销量\n上海,5", "产品A,数量"},
		"shift_jis":    {"名前,都市\n田中,東京", "こんにちは", "データ,1"},
		"euc-kr":       {"이름,도시\n김철수,서울"},
		"big5":         {"姓名,城市\n張三,台北"},
		"utf-16le":     {"\ufeff名", "name\tort\r\nMüller\tKöln"},
		"utf-16be":     {"\ufeffhé", "no mark here"},
	} {
		code, _ := htmlindex.Get(name)
		for _, text := range texts {
			raw, err := code.NewEncoder().Bytes([]byte(text))
			c, isText := Detect(raw)
			got := string(c.Decode(raw))
			if c.BOM != "" {
				got = "\ufeff" + got
			}
			if err != nil || !isText || got != text {
				t.Errorf("%q in %s was read as %q in %s (text: %t, error: %v)", text, name, got, c.Name, isText, err)
			}
			if again, err := c.Encode(string(c.Decode(raw))); again != string(raw) || err != nil {
				t.Errorf("%q in %s came back as %q: %v", raw, name, again, err)
			}
		}
	}
}

func TestDamagedUTF8StaysUTF8(t *testing.T) {
	if c, _ := Detect([]byte("Köln und M\xfcnchen")); c.Name != UTF8.Name {
		t.Errorf("got %s", c.Name)
	}
}

func TestBinaryDataIsNotText(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, data := range [][]byte{noise, make([]byte, 100), []byte("a\x00b"), []byte("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")} {
		if c, isText := Detect(data); isText {
			t.Errorf("%.20q was taken for %s", data, c.Name)
		}
	}
}
